import { alertTo } from "./alerts.js";
import { showAsks } from "./asks.js";
import { follow, onlyLease } from "./broker.js";
import { hasScreen, showCards } from "./cards.js";
import { setClock, tick } from "./clock.js";
import { $, h, ignoreSecondClicks, redraw, setText } from "./dom.js";
import { holdEvents, showEvents } from "./events.js";
import { showPanels } from "./panels.js";
import { pausePictures } from "./pictures.js";
import { updateViewer, watch } from "./viewer.js";

let live = false;
let shownBefore = false;

/**
 * @param {"Live" | "Offline" | "Signed out"} pulse
 * @param {string[][]} notices each a heading and a text
 */
function showLink(pulse, notices) {
  live = pulse === "Live";
  pausePictures(!live);
  if (!live) document.title = `offstage (${pulse.toLowerCase()})`;
  setText($("#pulse"), pulse);
  $("#pulse").className = `badge ${live ? "leased" : pulse === "Offline" ? "bad" : ""}`;
  $("#board").inert = !live;
  redraw($("#notice"), notices, () => notices.map(([heading, text]) => h("p", {}, h("b", {}, heading), ` ${text}`)));
}

/** @param {import("./broker.js").Help} help */
function showHelp({ asking, asks }) {
  document.title = asking ? `(${asking}) Help needed: ${asks[0].message.slice(0, 80)} · offstage` : "offstage";
  alertTo(asks);
}

/** @param {import("./broker.js").State} state */
function show(state) {
  setClock(state.now);
  showLink("Live", (state.broker.problems ?? []).map((problem) => ["Problem:", problem]));
  $("#board").hidden = false;
  showHelp(state);
  showCards(state, watch);
  showAsks(state, watch);
  holdEvents();
  showPanels(state);
  showEvents(state.events);
  updateViewer(state);
  if (onlyLease && !shownBefore && state.cards.some(hasScreen)) watch(state.cards[0]);
  shownBefore = true;
}

function gone() {
  showLink("Offline", [["The broker has gone.", "This is how things last stood. The page goes on by itself once it is back; offstage ui starts it."]]);
}

document.body.classList.toggle("one-lease", onlyLease > 0);
ignoreSecondClicks();
setInterval(() => live && !document.hidden && tick(), 1000);
addEventListener("hashchange", () => location.reload()); // the user pasted a new sign-in link into the address bar
follow(show, showHelp, gone).catch((/** @type {Error} */ error) => {
  showLink("Signed out", []);
  document.querySelectorAll("dialog").forEach((dialog) => dialog.close());
  $("#board").hidden = $("#meters").hidden = true;
  $("#signed-out").hidden = false;
  if (onlyLease) {
    setText($("#signed-out h2"), shownBefore ? `Lease ${onlyLease} has ended` : "This link no longer works");
    setText($("#why-out"), shownBefore ? "Your link opened only that lease." : `Lease ${onlyLease} has ended, or the link was for one use or is another broker’s.`);
    return;
  }
  $("#why-out").textContent = error.message
    ? "That link has been used, has run out, or is another broker’s."
    : "This page shows your desktops and browsers, so it opens only with a link from the broker.";
});

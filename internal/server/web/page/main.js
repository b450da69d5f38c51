import { follow } from "./broker.js";
import { showCards } from "./cards.js";
import { setClock, tick } from "./clock.js";
import { $, h, redraw } from "./dom.js";
import { showPanels } from "./panels.js";
import { pausePictures } from "./pictures.js";
import { updateViewer, watch } from "./viewer.js";

let live = false;

/**
 * @param {"Live" | "Offline" | "Signed out"} pulse
 * @param {string[][]} notices each a heading and a text
 */
function showLink(pulse, notices) {
  live = pulse === "Live";
  pausePictures(!live);
  document.title = live ? "offstage" : `offstage (${pulse.toLowerCase()})`;
  $("#pulse").textContent = pulse;
  $("#pulse").className = `badge ${live ? "leased" : pulse === "Offline" ? "bad" : ""}`;
  $("#board").inert = !live;
  redraw($("#notice"), notices, () => notices.map(([heading, text]) => h("p", {}, h("b", {}, heading), ` ${text}`)));
}

/** @param {import("./broker.js").State} state */
function show(state) {
  setClock(state.now);
  showLink("Live", (state.broker.problems ?? []).map((problem) => ["Problem:", problem]));
  $("#board").hidden = false;
  showCards(state.cards, watch);
  showPanels(state);
  updateViewer(state);
}

function gone() {
  showLink("Offline", [["The broker has gone.", "This is how things last stood. The page goes on by itself once it is back; offstage ui starts it."]]);
}

setInterval(() => live && !document.hidden && tick(), 1000);
addEventListener("hashchange", () => location.reload()); // a new link, pasted over the old
follow(show, gone).catch((/** @type {Error} */ error) => {
  showLink("Signed out", []);
  document.querySelectorAll("dialog").forEach((dialog) => dialog.close());
  $("#board").hidden = $("#meters").hidden = true;
  $("#signed-out").hidden = false;
  $("#why-out").textContent = error.message
    ? "That link has been used, has run out, or is another broker’s."
    : "This page shows your desktops and browsers, so it opens only with a link from the broker.";
});

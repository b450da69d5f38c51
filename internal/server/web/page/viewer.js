// The viewer shows one card's screen live, and lets the user take control of it.
import { call, onlyLease } from "./broker.js";
import { headingOf, originOf, partsOf } from "./cards.js";
import { showBrowser } from "./browser.js";
import { showDesktop, showStills } from "./desktop.js";
import { $, complain, h, redraw, setText } from "./dom.js";
import { clearHelp, showHelp } from "./help.js";
import { isComposing } from "./keyboard.js";
import { drawLabel } from "./labels.js";
import { offerToSave } from "./profile.js";

/** @import { Card, State } from "./broker.js" */

/**
 * @typedef {object} Showing One viewing session, as passed to the code that draws a screen.
 * @property {string} subject
 * @property {HTMLElement} stage
 * @property {HTMLElement} tools
 * @property {AbortSignal} signal aborts when the session ends
 * @property {(socket: WebSocket) => void} tie closes a socket when the session ends, and ends the session when the socket closes
 * @property {(screen: Screen) => void} ready reports that the screen is connected
 * @property {(text: string) => void} remark
 * @property {(why: string) => void} degrade falls back to screenshots
 *
 * @typedef {object} Screen
 * @property {(text: string) => boolean} type returns false if the text is refused
 * @property {() => void} enter
 * @property {() => void} focus
 * @property {(control: boolean) => void} steer takes or gives up control
 * @property {() => string} [tab] returns the id of the browser's tab that is shown
 */

/** The statuses with which the broker closes a socket whose subject has ended or has a new holder, cannot be shown, or is parked. */
const statusOver = 4000, statusFailed = 4001, statusParked = 4002;

const dialog = /** @type {HTMLDialogElement} */ ($("#viewer"));
const box = /** @type {HTMLTextAreaElement} */ ($("#typing textarea"));

/**
 * `ask` is the request for help from which the user came, or 0. `rest` says why a browser on demand is not being shown.
 * @type {{ card: Card, ask: number, desktop: boolean, control: boolean, degraded: string, lost: boolean, over: boolean, rest: "" | "parked" | "waking" }}
 */
let view;
let showing = new AbortController();
/** @type {Screen | undefined} */
let screen;
/** @type {State} */
let latest;

const subject = () => (view.desktop && view.card.lease ? `desktop-${view.card.lease}` : view.card.id);

/**
 * Opens the viewer. A user who comes from a request for help starts in control.
 * @param {Card} card
 * @param {number} ask the id of that request
 */
export function watch(card, ask = 0) {
  const desktop = !card.surface && Boolean(card.desktop);
  view = { card, ask, desktop, control: ask !== 0, degraded: "", lost: false, over: false, rest: "" };
  clearHelp();
  describe();
  dialog.showModal();
  restFocus();
  choose();
}

function describe() {
  const { card, ask } = view;
  redraw($("#viewer-title"), headingOf(card), () => [drawLabel(headingOf(card))]);
  setText($("#viewer-facts"), [card.lease && `Lease ${card.lease}`, ...[...originOf(card), ...partsOf(card)].map(([, text]) => text)].filter(Boolean).join(" · "));
  showHelp(latest.asks.filter(({ leases }) => leases.includes(card.lease ?? 0)), ask, () => dialog.close());
}

/** Shows the screen that the user has just chosen. Only such a choice wakes a parked browser. */
function choose() {
  if (view.card.parked && !view.desktop) wake();
  else begin();
}

/** @param {State} state */
export function updateViewer(state) {
  latest = state;
  if (!dialog.open) return;
  const card = state.cards.find(({ id }) => id === view.card.id);
  view.card = card ?? view.card;
  describe();
  if (view.over) return;
  if (!card) finish("");
  else if (view.rest === "waking") showWaking();
  else if (view.lost || (view.rest === "parked" && !card.parked)) begin();
}

/**
 * @param {string} text
 * @param {string} tone
 */
function setMode(text, tone = "") {
  if ($("#mode").textContent !== text) Object.assign($("#mode"), { textContent: text, className: `badge ${tone}` }); // a screen reader repeats each change
}

/** Puts the focus where keys do nothing. The user may still be typing, and a space or Enter would press a button. */
const restFocus = () => $("#mode").focus();

/** Ends the viewing session, and replaces the contents of the stage. @param {...Node} instead */
function clear(...instead) {
  showing.abort();
  screen = undefined;
  view.rest = "";
  if (document.activeElement?.closest("#stage, #tools, #typing")) restFocus();
  $("#stage").replaceChildren(...instead);
  $("#tools").replaceChildren();
  $("#remark").replaceChildren();
  dialog.classList.remove("control");
}

/**
 * Builds what the stage shows in place of a screen.
 * @param {string} title
 * @param {string} text
 * @param {...Node} more
 */
const curtain = (title, text, ...more) => h("div", { className: "curtain" }, h("h3", {}, title), h("p", {}, text), ...more);

/** @param {boolean} pictured whether there is a screen to take over or to save a picture of */
function showButtons(pictured) {
  const { card, control, desktop } = view;
  Object.assign($("#take"), { hidden: !pictured || Boolean(whyStills() || card.spare), textContent: control ? "Hand back" : "Take over" });
  Object.assign($("#other"), { hidden: !((card.surface || card.parked) && card.desktop), textContent: desktop ? "Browser" : "Desktop" });
  $("#save").hidden = !pictured;
  $("#keep").hidden = !latest.saves || !card.lease || desktop || Boolean(card.profile); // a profile's own lease keeps its logins anyway
}

/** Only a Chromium's tabs can be mirrored. Firefox is shown through its own desktop. */
const onDesktop = () => view.desktop || Boolean(view.card.engine);

const whyStills = () => onDesktop() && (!view.desktop && view.card.headless ? "it is a headless Firefox." : view.card.unshared || view.degraded);

/** Says that the browser is parked. The viewer goes on by itself once something else has woken it. */
function showParked(why = "It was stopped to free its place, and keeps its logins and tabs. It comes back here when its program next uses it.") {
  clear(curtain("This browser is parked", why, h("button", { className: "primary", onclick: wake }, "Wake it")));
  Object.assign(view, { rest: "parked", control: false, lost: false });
  showButtons(false);
  setMode("Parked", "parked");
}

function showWaking() {
  const [mode, title, text] = view.card.queued
    ? ["Waiting", "Waiting for a browser", "Every browser is taken, or its profile is in use. It stays in the queue for as long as you stay here."]
    : ["Waking", "Waking the browser", "It comes back with its logins and tabs."];
  if ($("#mode").textContent !== mode || !$("#stage").hasChildNodes()) $("#stage").replaceChildren(curtain(title, text));
  setMode(mode, "parked");
}

async function wake() {
  clear();
  const { signal } = (showing = new AbortController());
  Object.assign(view, { rest: "waking", lost: false });
  showButtons(false);
  showWaking();
  try {
    await call(`wake/${view.card.id}`, { method: "POST", signal });
    if (!signal.aborted) begin();
  } catch (error) {
    if (!signal.aborted) showParked(`It could not be woken: ${/** @type {Error} */ (error).message}`);
  }
}

/** @param {string} why */
function finish(why) {
  const { lease, surface } = view.card;
  const what = lease ? `Lease ${lease} has ended` : surface ? "This browser is no longer idle" : "This desktop is clean again";
  view.over = true;
  clear(curtain(what, why, h("button", { onclick: () => dialog.close() }, "Back to all leases")));
  setMode("Ended");
  $("#take").hidden = $("#save").hidden = $("#keep").hidden = $("#other").hidden = true;
  restFocus();
}

/** @param {CloseEvent} event */
function cutOff({ code, reason }) {
  if (code === statusOver) return finish(reason);
  if (code === statusParked) return showParked();
  if (code === statusFailed && onDesktop()) return degrade(reason);
  view.lost = true;
  view.control = false;
  clear(curtain("The connection was lost", reason || "Waiting for the broker."));
  setMode("Offline", "bad");
}

/** @param {string} why */
function degrade(why) {
  view.degraded = why;
  view.control = false;
  begin();
}

function begin() {
  clear();
  const stills = whyStills();
  if (stills) view.control = false;
  const { control } = view, { signal } = (showing = new AbortController());
  view.lost = false;
  showButtons(true);
  setMode("Connecting");
  if (document.hidden && !control) return;

  /** @type {Showing} */
  const given = {
    subject: subject(), signal, stage: $("#stage"), tools: $("#tools"), degrade,
    remark: (text) => ($("#remark").textContent = text),
    tie(socket) {
      socket.addEventListener("close", cutOff, { signal });
      signal.addEventListener("abort", () => socket.close());
    },
    ready(its) {
      screen = its;
      showControl();
    },
  };
  if (stills) {
    setMode("Screenshots", "idle");
    showStills(given, stills);
  } else if (onDesktop()) {
    showDesktop(given);
  } else {
    showBrowser(given);
  }
}

function showControl() {
  const { control } = view;
  screen?.steer(control);
  dialog.classList.toggle("control", control);
  $("#take").textContent = control ? "Hand back" : "Take over";
  setMode(control ? "You are in control" : "Watching", control ? "control" : "leased");
  if (control) screen?.focus();
}

function toggleControl() {
  view.control = !view.control;
  restFocus();
  if (screen) showControl();
  else begin();
}

async function save() {
  const name = `offstage-${subject()}.png`;
  const tab = screen?.tab?.();
  const href = URL.createObjectURL(await (await call(tab ? `tab/${subject()}/${tab}` : `picture/${subject()}?full`)).blob());
  h("a", { href, download: name }).click();
  setTimeout(() => URL.revokeObjectURL(href), 60_000);
}

if (onlyLease) $("#leave").ariaLabel = "Back to the lease";
$("#leave").onclick = () => dialog.close();
$("#take").onclick = toggleControl;
$("#save").onclick = () => save().catch(complain);
$("#keep").onclick = () => offerToSave(view.card.lease ?? 0);
$("#enter").onclick = () => screen?.enter();
$("#other").onclick = () => {
  Object.assign(view, { desktop: !view.desktop, control: false });
  choose();
};
$("#typing").onsubmit = (event) => {
  event.preventDefault();
  if (screen?.type(box.value)) box.value = "";
};
box.addEventListener("keydown", (event) => {
  if (event.key !== "Enter" || event.shiftKey || isComposing(event)) return;
  event.preventDefault();
  box.form?.requestSubmit();
});
dialog.onclose = () => {
  if (dialog.open) return;
  clear();
  clearHelp();
  box.value = ""; // it may hold a password, which the next screen must not get
  // The card or the request from which the viewer was opened may have gone.
  if (document.activeElement === document.body || dialog.contains(document.activeElement)) $("main").focus({ preventScroll: true });
};
// After a click, keys go to the screen or its dialog again, unless the click was in a field or selected text. They would
// otherwise be lost, or a space would press the same button once more.
dialog.addEventListener("click", ({ detail }) => {
  if (!view.control || detail === 0) return;
  const onButton = document.activeElement?.matches("#viewer > header button, #tools button, #typing button");
  const onNothing = document.activeElement?.matches("#viewer, #mode, #stage, .tabs, .keys") && !String(getSelection());
  if (onButton || onNothing) screen?.focus();
});
// F8 gives up control. Until then Escape does not close the viewer, wherever the focus is.
dialog.addEventListener("keydown", (event) => {
  if (!view.control || view.over || isComposing(event)) return;
  if (event.key === "Escape") event.preventDefault();
  if (event.key === "F8") {
    event.preventDefault();
    event.stopPropagation();
    toggleControl();
  }
}, { capture: true });
// Streaming stops while the page is hidden, unless the user is in control and may only have left to fetch a login code.
document.addEventListener("visibilitychange", () => dialog.open && !view.over && !view.control && !view.rest && begin());

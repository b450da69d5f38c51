// The viewer watches one card, and on a second step takes it over.
import { call } from "./broker.js";
import { partsOf, titleOf } from "./cards.js";
import { showBrowser } from "./browser.js";
import { showDesktop, showStills } from "./desktop.js";
import { $, complain, h } from "./dom.js";

/** @import { Card, State } from "./broker.js" */

/**
 * @typedef {object} Showing What a screen is given.
 * @property {string} subject
 * @property {boolean} control whether it begins in control
 * @property {HTMLElement} stage
 * @property {HTMLElement} tools
 * @property {AbortSignal} signal ends it
 * @property {(socket: WebSocket) => void} tie makes a socket and the showing end together
 * @property {(screen: Screen) => void} ready says that the picture is there
 * @property {(text: string) => void} remark
 * @property {(why: string) => void} degrade falls back to screenshots
 *
 * @typedef {object} Screen
 * @property {(text: string) => void} type
 * @property {() => void} enter
 * @property {() => void} focus
 * @property {(control: boolean) => void} [steer] changes the mode; without it, that takes a new showing
 */

/** The statuses with which the broker closes a socket whose subject has changed hands, or cannot be shown. */
const statusOver = 4000, statusFailed = 4001;

const dialog = /** @type {HTMLDialogElement} */ ($("#viewer"));
const input = /** @type {HTMLInputElement} */ ($("#typing input"));

/** @type {{ card: Card, desktop: boolean, control: boolean, degraded: string, lost: boolean, over: boolean }} */
let view;
let showing = new AbortController();
/** @type {Screen | undefined} */
let screen;
let unshared = "";

const subject = () => (view.desktop && view.card.lease ? `desktop-${view.card.lease}` : view.card.id);

/** @param {Card} card */
export function watch(card) {
  view = { card, desktop: !card.surface, control: false, degraded: "", lost: false, over: false };
  $("#viewer-title").textContent = titleOf(card);
  $("#viewer-facts").textContent = [card.lease && `Lease ${card.lease}`, ...partsOf(card).map(([, text]) => text)].filter(Boolean).join(" · ");
  dialog.showModal();
  begin();
}

/** @param {State} state */
export function updateViewer(state) {
  unshared = state.unshared;
  if (!dialog.open || view.over) return;
  if (!state.cards.some((card) => card.id === view.card.id)) finish("");
  else if (view.lost) begin();
}

/**
 * @param {string} text
 * @param {string} tone
 */
function setMode(text, tone = "") {
  Object.assign($("#mode"), { textContent: text, className: `badge ${tone}` });
}

/** Ends the showing, and leaves nothing of it on the stage. @param {...Node} instead */
function clear(...instead) {
  showing.abort();
  screen = undefined;
  $("#stage").replaceChildren(...instead);
  $("#tools").replaceChildren();
  $("#remark").replaceChildren();
  dialog.classList.remove("control");
}

/** @param {string} why */
function finish(why) {
  const { lease, surface } = view.card;
  const what = lease ? `Lease ${lease} has ended` : surface ? "This browser is no longer idle" : "This desktop is clean again";
  view.over = true;
  clear(h("div", { className: "curtain" }, h("h3", {}, what), h("p", {}, why), h("button", { onclick: () => dialog.close() }, "Back to all leases")));
  setMode("Ended");
  $("#take").hidden = $("#save").hidden = $("#other").hidden = true;
  $("#leave").focus();
}

/** @param {CloseEvent} event */
function cutOff({ code, reason }) {
  if (code === statusOver) return finish(reason);
  if (code === statusFailed && view.desktop) return degrade(reason);
  view.lost = true;
  view.control = false;
  clear(h("div", { className: "curtain" }, h("h3", {}, "The connection was lost"), h("p", {}, reason || "Waiting for the broker.")));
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
  const { card, control, desktop } = view, { signal } = (showing = new AbortController());
  const stills = desktop && (unshared || view.degraded);
  view.lost = false;
  Object.assign($("#take"), { hidden: Boolean(stills || card.spare), textContent: control ? "Hand back" : "Take over" });
  Object.assign($("#other"), { hidden: !(card.surface && card.desktop), textContent: desktop ? "Browser" : "Desktop" });
  $("#save").hidden = false;
  setMode("Connecting");
  if (document.hidden && !control) return;

  /** @type {Showing} */
  const given = {
    subject: subject(), control, signal, stage: $("#stage"), tools: $("#tools"), degrade,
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
  } else if (desktop) {
    showDesktop(given);
  } else {
    showBrowser(given);
  }
}

function showControl() {
  const { control } = view;
  screen?.steer?.(control);
  dialog.classList.toggle("control", control);
  $("#take").textContent = control ? "Hand back" : "Take over";
  setMode(control ? "You are in control" : "Watching", control ? "control" : "leased");
  if (control) screen?.focus();
}

function toggleControl() {
  view.control = !view.control;
  $("#take").focus();
  if (screen?.steer) showControl();
  else begin();
}

async function save() {
  const name = `offstage-${subject()}.png`;
  const href = URL.createObjectURL(await (await call(`picture/${subject()}?full`)).blob());
  h("a", { href, download: name }).click();
  setTimeout(() => URL.revokeObjectURL(href), 60_000);
}

$("#leave").onclick = () => dialog.close();
$("#take").onclick = toggleControl;
$("#save").onclick = () => save().catch(complain);
$("#enter").onclick = () => screen?.enter();
$("#other").onclick = () => {
  Object.assign(view, { desktop: !view.desktop, control: false });
  begin();
};
$("#typing").onsubmit = (event) => {
  event.preventDefault();
  screen?.type(input.value);
  input.value = "";
};
dialog.onclose = () => dialog.open || clear();
// Every other key belongs to the screen, Tab and Escape too.
dialog.addEventListener("keydown", (event) => {
  if (event.key === "F8" && view.control && !view.over) {
    event.preventDefault();
    event.stopPropagation();
    toggleControl();
  }
}, { capture: true });
// Out of sight a showing stops, unless its user has only gone to fetch a code.
document.addEventListener("visibilitychange", () => dialog.open && !view.over && !view.control && begin());

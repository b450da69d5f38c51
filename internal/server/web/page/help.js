// Shows, above the viewer's screen, the request for help that is about the viewed lease.
import { AskView, draftOf } from "./asks.js";
import { $, h } from "./dom.js";

/** @import { Ask } from "./broker.js" */

/** @type {AskView | undefined} */
let shown;

export function clearHelp() {
  shown = undefined;
  $("#help").replaceChildren();
}

/**
 * @param {Ask[]} asks the open requests about the viewed lease, oldest first
 * @param {number} chosen the request from which the user came, or 0
 * @param {() => void} answered
 */
export function showHelp(asks, chosen, answered) {
  const help = $("#help");
  if (shown && !asks.some(({ id }) => id === shown?.id)) {
    if (shown.sending) return; // the user's own answer has ended it
    // The next request must not take its place unasked, or it could get the answer that was meant for this one.
    const hadFocus = help.contains(document.activeElement), note = h("p", { role: "status" });
    shown = undefined;
    help.replaceChildren(note, h("button", { className: "next", hidden: true }, "Show the next request"));
    note.textContent = "That request for help is over: it was answered elsewhere, withdrawn or timed out.";
    if (hadFocus) $("#leave").focus();
  }
  if (shown) return;
  const ask = asks.find(({ id }) => id === chosen) ?? asks[0];
  const show = () => {
    shown = new AskView(ask, answered);
    shown.reply.value = draftOf(ask.id);
    help.replaceChildren(shown.message, shown.form);
    return shown;
  };
  const next = help.querySelector("button");
  if (next) Object.assign(next, { hidden: !ask, onclick: () => show().message.focus() });
  else if (ask) show();
}

// The bar above a browser's screen: its tabs, its address, and Back, Forward and Reload.
import { h, icon, setText, tell } from "./dom.js";
import { isComposing } from "./keyboard.js";
import { List } from "./list.js";

/** @import { News } from "./browser.js" */

/** The most characters in an address. A longer one might not fit in a message to the broker. */
const maxAddress = 300_000;

/** @param {string} typed */
function urlOf(typed) {
  if (/^((about|blob|data|view-source):|[a-z][a-z\d+.-]*:\/\/)/i.test(typed)) return typed;
  return `${/^(localhost|[\d.]+|\[[\da-f:]+\])([:/?#]|$)/i.test(typed) ? "http" : "https"}://${typed}`;
}

/**
 * @param {HTMLElement} tools
 * @param {import("./dialogs.js").Post} post
 * @param {() => void} focusScreen
 * @returns {(news: News, control: boolean) => void} draws the bar
 */
export function tabBar(tools, post, focusScreen) {
  /** @param {object} message */
  const act = (message) => () => {
    post(message);
    focusScreen();
  };
  const tabs = h("div", { className: "tabs", tabIndex: -1 });
  // A tab keeps its button, so that a click is not lost when a title changes between the press and the release.
  const buttons = new List(tabs, (/** @type {News["tabs"][number] & { shown: boolean }} */ tab) => tab.id, ({ id }) => {
    const element = h("button", { onclick: act({ tab: id }) });
    return {
      element,
      update({ title, url, waiting, shown }) {
        setText(element, title || url || "about:blank");
        Object.assign(element, { title: title || url, className: waiting ? "waiting" : "", ariaPressed: String(shown), ariaDescription: waiting ? "Waiting on a dialog" : null });
      },
    };
  });
  const back = h("button", { className: "travel", ariaLabel: "Back", title: "Back", onclick: act({ travel: -1 }) }, icon("back"));
  const forward = h("button", { className: "travel forward", ariaLabel: "Forward", title: "Forward", onclick: act({ travel: 1 }) }, icon("back"));
  const reload = h("button", { className: "reload", onclick: act({ method: "Page.reload" }) }, "Reload");
  const address = h("input", { ariaLabel: "Address", spellcheck: false });
  tools.append(tabs, back, forward, address, reload);

  /** The tab's own address, and whether the user has changed the copy of it. */
  let actual = "", edited = false;
  function revert() {
    edited = false;
    if (address.value !== actual) address.value = actual;
  }
  address.oninput = () => (edited = true);
  address.onblur = () => document.hasFocus() && revert(); // the user may have left the window only to copy something
  address.onkeydown = (event) => {
    if (event.key === "Escape") revert();
    if (event.key !== "Enter" || isComposing(event) || address.readOnly) return;
    event.preventDefault(); // otherwise the rest of this key would reach the screen
    const typed = address.value.trim();
    if (typed.length > maxAddress) tell(`An address can have at most ${maxAddress} characters.`, "bad");
    else if (typed) act({ method: "Page.navigate", params: { url: urlOf(typed) } })();
  };

  let shownTab = "";
  return (news, control) => {
    buttons.show(news.tabs.map((tab) => ({ ...tab, shown: tab.id === news.tab })));
    if (news.tab !== shownTab) buttons.views.get((shownTab = news.tab))?.element.scrollIntoView({ block: "nearest", inline: "nearest" });
    address.readOnly = back.hidden = forward.hidden = reload.hidden = !control;
    back.disabled = !news.back;
    forward.disabled = !news.forward;
    actual = news.address;
    if (!edited) revert();
  };
}

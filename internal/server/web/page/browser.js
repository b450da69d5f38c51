// Shows a browser's tab from its screencast.
import { connect } from "./broker.js";
import { h, redraw } from "./dom.js";
import { relayInput, relayPaste } from "./input.js";

/** @import { Showing } from "./viewer.js" */

/**
 * @typedef {object} News
 * @property {{ id: string, title: string, url: string }[]} tabs
 * @property {string} tab
 * @property {number} width
 * @property {number} height
 * @property {{ type: string, message: string } | null} dialog
 * @property {boolean} stuck
 *
 * @typedef {(method: string, params?: object) => unknown} Send
 */

/**
 * A screencast leaves out a tab's dialog, so the page draws one.
 * @param {{ type: string, message: string }} dialog
 * @param {Send | false} send
 */
function dialogOf({ type, message }, send) {
  const reply = h("input", { ariaLabel: "Your answer", hidden: type !== "prompt" });
  /** @param {boolean} accept */
  function answer(accept) {
    if (send) send("Page.handleJavaScriptDialog", { accept, promptText: reply.value });
  }
  return h("div", { className: "dialog", role: "alert" },
    h("h3", {}, "The tab is waiting on a dialog"),
    h("p", {}, type === "beforeunload" ? "Leave this page?" : message),
    send
      ? h("div", {}, reply, type !== "alert" && h("button", { onclick: () => answer(false) }, "Cancel"), h("button", { className: "primary", onclick: () => answer(true) }, "OK"))
      : h("small", {}, "Take over to answer it."));
}

/** @param {string} typed */
function urlOf(typed) {
  if (/^(about:|[a-z]+:\/\/)/i.test(typed)) return typed;
  return `${/^(localhost|[\d.]+)([:/]|$)/.test(typed) ? "http" : "https"}://${typed}`;
}

/** @param {Showing} showing */
export function showBrowser({ subject, stage, tools, signal, tie, ready, remark }) {
  const socket = connect(`view/${subject}`);
  tie(socket);
  /** @param {object} wish */
  const tell = (wish) => socket.readyState === WebSocket.OPEN && socket.send(JSON.stringify(wish));
  /** @type {Send} */
  const send = (method, params) => tell({ method, params });

  const canvas = h("canvas", { className: "picture", width: 0, height: 0, tabIndex: 0, inert: true, ariaLabel: "The browser’s tab" });
  const overlay = h("div", {}), tabs = h("div", { className: "tabs" });
  const address = h("input", { ariaLabel: "Address", spellcheck: false });
  const reload = h("button", { hidden: true, onclick: () => send("Page.reload") }, "Reload");
  let control = false;
  stage.append(canvas, overlay);
  tools.append(tabs, address, reload);
  address.onkeydown = ({ key }) => {
    if (key === "Enter" && control) {
      send("Page.navigate", { url: urlOf(address.value.trim()) });
      canvas.focus();
    }
  };

  /** @type {News | undefined} */
  let news;
  const size = () => ({ width: news?.width || canvas.width, height: news?.height || canvas.height });
  relayInput(canvas, size, send);
  relayPaste(canvas, send, signal);
  const showDialog = () => redraw(overlay, [news?.dialog, control], () => [!!news?.dialog && dialogOf(news.dialog, control && send)]);

  /** @param {boolean} taken */
  function steer(taken) {
    control = taken;
    canvas.inert = address.readOnly = reload.hidden = !control;
    tell({ control });
    showDialog();
  }

  /** @param {News} now */
  function hear(now) {
    if (!news) {
      ready({
        steer,
        type: (text) => send("Input.insertText", { text }),
        enter: () => ["keyDown", "keyUp"].forEach((type) => send("Input.dispatchKeyEvent", { type, key: "Enter", code: "Enter", windowsVirtualKeyCode: 13, text: "\r" })),
        focus: () => canvas.focus(),
      });
    }
    news = now;
    redraw(tabs, [now.tabs, now.tab], () => now.tabs.map(({ id, title, url }) =>
      h("button", { title: title || url, ariaPressed: String(id === now.tab), onclick: () => tell({ tab: id }) }, title || url)));
    showDialog();
    if (document.activeElement !== address) address.value = now.tabs.find(({ id }) => id === now.tab)?.url ?? "";
    if (now.tabs.length === 0) remark("The browser has no tab open.");
    else remark(now.stuck && !now.dialog ? "The tab does not answer. It is busy, or waits on a dialog that opened before you came; take over and reload it to dismiss that." : "");
  }

  /** @type {Blob | undefined} */
  let next;
  let painting = false;
  /** Paints the latest frame, and skips those that it has no time for. @param {Blob} frame */
  async function paint(frame) {
    next = frame;
    if (painting) return;
    for (painting = true; next; ) {
      const decoding = createImageBitmap(next);
      next = undefined;
      const bitmap = await decoding.catch(() => undefined);
      if (bitmap) Object.assign(canvas, { width: bitmap.width, height: bitmap.height }).getContext("2d")?.drawImage(bitmap, 0, 0);
      bitmap?.close();
    }
    painting = false;
  }
  socket.addEventListener("message", ({ data }) => (typeof data === "string" ? hear(JSON.parse(data)) : paint(data)), { signal });
}

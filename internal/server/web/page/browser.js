// Shows a browser's tab from its screencast.
import { connect } from "./broker.js";
import { dialogOf, focusDialog } from "./dialogs.js";
import { h, redraw } from "./dom.js";
import { refuse, relayInput } from "./input.js";
import { tabBar } from "./tabs.js";

/** @import { Showing } from "./viewer.js" */

/**
 * @typedef {object} News The browser's tabs, and the state of the one that is shown.
 * @property {{ id: string, title: string, url: string, waiting: boolean }[]} tabs
 * @property {string} tab
 * @property {string} address
 * @property {number} width
 * @property {number} height
 * @property {boolean} back
 * @property {boolean} forward
 * @property {import("./dialogs.js").Dialog | null} dialog
 * @property {boolean} crashed
 * @property {boolean} locked
 * @property {boolean} stuck
 */

/**
 * Explains a tab that shows nothing useful, or ignores input.
 * @param {News} news
 * @param {boolean} control
 */
function remarkOn({ tabs, dialog, crashed, locked, stuck }, control) {
  if (tabs.length === 0) return "The browser has no tab open.";
  if (dialog) return "";
  if (crashed) return `This tab has crashed. ${control ? "Reload" : "Take over and reload"} it to go on.`;
  if (locked) return `This page needs a name and password. ${control ? "Reload it" : "Take over"} to sign in.`;
  if (tabs.some(({ waiting }) => waiting)) return "Another tab is waiting on a dialog, which may hold up this one too.";
  return stuck ? "The tab does not answer. It is busy, or waits on a dialog that opened before you came; take over and reload it to dismiss that." : "";
}

/** @param {Showing} showing */
export function showBrowser({ subject, stage, tools, signal, tie, ready, remark }) {
  const socket = connect(`view/${subject}`);
  tie(socket);
  /** @param {object} message */
  const post = (message) => socket.readyState === WebSocket.OPEN && socket.send(JSON.stringify(message));

  const canvas = h("canvas", { className: "picture", width: 0, height: 0, tabIndex: 0, inert: true, ariaLabel: "The browser’s tab" });
  const overlay = h("div", {});
  stage.append(canvas, overlay);

  /** @type {News | undefined} */
  let news;
  let control = false;
  const size = () => ({ width: news?.width || canvas.width, height: news?.height || canvas.height });
  const input = relayInput(socket, stage, canvas, size);
  const focus = () => control && (focusDialog(overlay) || input.focus());
  const drawBar = tabBar(tools, post, focus);

  function draw() {
    if (!news) return;
    const { dialog, crashed } = news, before = overlay.firstChild, hadFocus = overlay.contains(document.activeElement);
    drawBar(news, control);
    remark(remarkOn(news, control));
    canvas.hidden = crashed || news.tabs.length === 0;
    redraw(overlay, [dialog?.id, crashed, control], () => [
      crashed && h("div", { className: "curtain" }, h("h3", {}, "This tab has crashed")),
      !!dialog && dialogOf(dialog, control, post),
    ]);
    if (control && overlay.firstChild !== before && !focusDialog(overlay) && (hadFocus || document.activeElement === document.body)) input.focus();
  }

  /** @param {boolean} taken */
  function steer(taken) {
    control = taken;
    input.steer(control);
    draw();
  }

  /** Refuses a text here, and does not leave that to the broker, so that it stays in the box. @param {string} text */
  function type(text) {
    if (!news?.dialog || news.dialog.type === "suggest") return input.type(text);
    refuse("the tab is waiting on a dialog; answer that first");
    return false;
  }

  /** @param {News} now */
  function hear(now) {
    const before = news;
    news = now;
    if (!before) ready({ ...input, type, steer, focus, tab: () => news?.tab ?? "" });
    else if (before.tab !== now.tab || now.crashed) canvas.getContext("2d")?.clearRect(0, 0, canvas.width, canvas.height);
    draw();
  }

  /** @type {Blob | undefined} */
  let next;
  let painting = false;
  /** Paints the latest frame, skipping any that are superseded while it decodes. @param {Blob} frame */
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

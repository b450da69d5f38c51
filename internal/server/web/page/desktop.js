// Shows a desktop: through the system's noVNC, or else in screenshots.
import { connect } from "./broker.js";
import { h } from "./dom.js";
import { keepFresh, letGo } from "./pictures.js";

/** @import { Showing } from "./viewer.js" */

const stillPause = 700;
const returnKey = 0xff0d;

/** Gives X's keysym for a character. @param {string} character */
function keysymOf(character) {
  const code = character.codePointAt(0) ?? 0;
  return code < 0x20 ? 0xff00 + code : code < 0x100 ? code : 0x1000000 + code;
}

/** @param {Showing} showing */
export async function showDesktop({ subject, control, stage, signal, tie, ready, degrade }) {
  try {
    const { default: RFB } = await import(new URL("novnc/core/rfb.js", import.meta.url).href);
    if (signal.aborted) return;
    const socket = connect(`view/${subject}${control ? "?control" : ""}`);
    tie(socket);
    const rfb = new RFB(stage.appendChild(h("div", { className: "vnc" })), socket);
    Object.assign(rfb, { viewOnly: !control, focusOnClick: control, scaleViewport: true, showDotCursor: control, background: "none", qualityLevel: 8 });
    rfb.addEventListener("connect", () => signal.aborted || ready({
      type: (text) => [...text].forEach((character) => rfb.sendKey(keysymOf(character))),
      enter: () => rfb.sendKey(returnKey),
      focus: () => rfb.focus(),
    }));
  } catch (error) {
    if (!signal.aborted) degrade(`noVNC did not start, and must be version 1.3 or later: ${error}`);
  }
}

/**
 * @param {Showing} showing
 * @param {string} why
 */
export function showStills({ subject, stage, signal, remark }, why) {
  const explain = () => remark(`This desktop is shown in screenshots, and cannot be taken over: ${why}`);
  const image = stage.appendChild(h("img", { className: "picture", alt: "", onload: explain }));
  image.addEventListener("fail", (event) => remark(/** @type {CustomEvent<Error>} */ (event).detail.message), { signal });
  explain();
  keepFresh(image, `${subject}?full`, stillPause);
  signal.addEventListener("abort", () => letGo(image));
}

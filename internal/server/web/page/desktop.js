// Shows a desktop: through the system's noVNC, or else in screenshots.
import { connect } from "./broker.js";
import { h } from "./dom.js";
import { relayInput } from "./input.js";
import { keepFresh, letGo } from "./pictures.js";

/** @import { Showing } from "./viewer.js" */

const stillPause = 700;

/** @param {Showing} showing */
export async function showDesktop({ subject, stage, signal, tie, ready, degrade }) {
  try {
    const { default: RFB } = await import(new URL("novnc/core/rfb.js", import.meta.url).href);
    if (signal.aborted) return;
    const socket = connect(`view/${subject}`), frame = stage.appendChild(h("div", { className: "vnc" }));
    tie(socket);
    // noVNC only draws. Input takes the same way as a browser's, which keeps text, keys and clicks exact and in order.
    const rfb = Object.assign(new RFB(frame, socket), { viewOnly: true, focusOnClick: false, scaleViewport: true, showDotCursor: true, background: "none", qualityLevel: 8 });
    const canvas = Object.assign(/** @type {HTMLCanvasElement} */ (frame.querySelector("canvas")), { tabIndex: 0, ariaLabel: "The desktop" });
    const input = relayInput(socket, stage, canvas, () => canvas);
    rfb.addEventListener("connect", () => signal.aborted || ready(input));
  } catch (error) {
    if (!signal.aborted) degrade(`noVNC did not start, and must be version 1.3 or later: ${error}`);
  }
}

/**
 * @param {Showing} showing
 * @param {string} why
 */
export function showStills({ subject, stage, signal, remark }, why) {
  const explain = () => remark(`This screen is shown in screenshots, and cannot be taken over: ${why}`);
  const image = stage.appendChild(h("img", { className: "picture", alt: "", onload: explain }));
  image.addEventListener("fail", (event) => remark(/** @type {CustomEvent<Error>} */ (event).detail.message), { signal });
  explain();
  keepFresh(image, `${subject}?full`, stillPause);
  signal.addEventListener("abort", () => letGo(image));
}

// Sends the user's mouse, touch and keyboard to a screen, which may be a desktop or a browser's tab.
import { tell } from "./dom.js";
import { relayKeyboard } from "./keyboard.js";
import { relayPointer } from "./pointer.js";

/** @typedef {(event: { type: string, text?: string } & Record<string, unknown>) => boolean} SendInput Returns false if the event is refused. */

/** The most characters that the broker types or pastes at once. */
const maxText = 100_000;

/** @param {string} why */
export const refuse = (why) => tell(`Some input was not sent: ${why}`, "bad");

/**
 * @param {WebSocket} socket the view's socket. Its other listeners do not hear of errors in the input.
 * @param {HTMLElement} stage
 * @param {HTMLCanvasElement} canvas
 * @param {() => { width: number }} size returns the screen's size, in the units of its mouse events
 * @returns {import("./viewer.js").Screen}
 */
export function relayInput(socket, stage, canvas, size) {
  /** @param {object} message */
  function post(message) {
    if (socket.readyState === WebSocket.OPEN) socket.send(JSON.stringify(message));
    return socket.readyState === WebSocket.OPEN;
  }
  /** @type {SendInput} */
  function send(input) {
    const length = [...(input.text ?? "")].length;
    if (length > maxText) refuse(`the text has ${length} characters, and the limit is ${maxText}; send it in parts`);
    return length <= maxText && post({ input });
  }
  socket.addEventListener("message", (event) => {
    const why = typeof event.data === "string" && JSON.parse(event.data).inputError;
    if (!why) return;
    event.stopImmediatePropagation();
    refuse(why);
  }, { capture: true });

  const keyboard = relayKeyboard(stage, send, refuse);
  relayPointer(canvas, size, send, keyboard.focusAt);
  canvas.inert = true;
  canvas.onfocus = keyboard.focus;
  return {
    focus: keyboard.focus,
    type: (text) => send({ type: "text", text }),
    enter: () => send({ type: "text", text: "\n" }),
    steer(control) {
      canvas.inert = !control;
      keyboard.enable(control);
      post({ control });
    },
  };
}

// Turns mouse and touch events on a screen's canvas into input events.
import { modifiersOf } from "./keyboard.js";

const buttons = ["left", "middle", "right", "back", "forward"];
/** How far a finger may move, in pixels, and still count as a tap. */
const tapReach = 8;
/** How long a finger must rest, in milliseconds, before moving it drags and lifting it is a right click. */
const longPress = 500;

/**
 * @param {HTMLCanvasElement} canvas
 * @param {() => { width: number }} size returns the screen's size
 * @param {import("./input.js").SendInput} send
 * @param {(event: MouseEvent) => void} pressed is called before a press is sent
 */
export function relayPointer(canvas, size, send, pressed) {
  const scale = () => size().width / canvas.getBoundingClientRect().width;
  /**
   * @param {string} type
   * @param {MouseEvent} event
   * @param {object} more
   */
  function mouse(type, event, more) {
    const box = canvas.getBoundingClientRect();
    const x = (event.clientX - box.left) * scale(), y = (event.clientY - box.top) * scale();
    send({ type, x, y, modifiers: modifiersOf(event), buttons: event.buttons, ...more });
  }
  /**
   * Handles an event in place of the browser and of noVNC.
   * @template {keyof HTMLElementEventMap} Name
   * @param {Name} name
   * @param {(event: HTMLElementEventMap[Name]) => void} handle
   */
  const take = (name, handle) => canvas.addEventListener(name, (event) => {
    event.preventDefault();
    event.stopImmediatePropagation();
    handle(event);
  }, { capture: true, passive: false });

  take("mousedown", (event) => {
    pressed(event);
    mouse("mousePressed", event, { button: buttons[event.button], clickCount: event.detail });
  });
  take("mouseup", (event) => mouse("mouseReleased", event, { button: buttons[event.button], clickCount: event.detail }));
  take("wheel", (event) => mouse("mouseWheel", event, { deltaX: event.deltaX, deltaY: event.deltaY }));
  take("contextmenu", () => {});

  /** @type {{ first: PointerEvent, last: PointerEvent, does: "tap" | "scroll" | "drag" } | undefined} */
  let finger;
  const left = { button: "left", clickCount: 1 };
  canvas.onpointerdown = (event) => {
    canvas.setPointerCapture(event.pointerId);
    if (event.pointerType !== "touch") return;
    event.preventDefault(); // suppresses the emulated mouse events that would follow
    finger ??= { first: event, last: event, does: "tap" };
  };
  canvas.onpointermove = (event) => {
    if (event.pointerType !== "touch") return mouse("mouseMoved", event, { button: event.buttons & 1 ? "left" : "none" });
    if (event.pointerId !== finger?.first.pointerId) return;
    const { first, last } = finger;
    if (finger.does === "tap" && Math.hypot(event.clientX - first.clientX, event.clientY - first.clientY) > tapReach) {
      finger.does = event.timeStamp - first.timeStamp < longPress ? "scroll" : "drag";
      if (finger.does === "drag") mouse("mousePressed", first, left);
    }
    if (finger.does === "drag") mouse("mouseMoved", event, { button: "left" });
    if (finger.does === "scroll") mouse("mouseWheel", event, { buttons: 0, deltaX: (last.clientX - event.clientX) * scale(), deltaY: (last.clientY - event.clientY) * scale() });
    finger.last = event;
  };
  canvas.onpointerup = canvas.onpointercancel = (event) => {
    if (event.pointerId !== finger?.first.pointerId) return;
    const { first, last, does } = finger;
    finger = undefined;
    if (does === "drag") mouse("mouseReleased", last, { ...left, buttons: 0 });
    if (does !== "tap" || event.type === "pointercancel") return;
    const button = event.timeStamp - first.timeStamp < longPress ? "left" : "right";
    for (const type of ["mousePressed", "mouseReleased"]) mouse(type, event, { button, clickCount: 1 });
  };
}

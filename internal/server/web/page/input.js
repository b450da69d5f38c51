// Turns the mouse, a finger and the keyboard into CDP's input commands.

const buttons = ["left", "middle", "right", "back", "forward"];
/** How far a finger may move and still tap. */
const tapReach = 8;
/** What the Command key does with each of these, which a browser on another system would not know. */
const editing = new Map([["a", "selectAll"], ["c", "copy"], ["x", "cut"], ["z", "undo"]]);

/** @param {MouseEvent | KeyboardEvent} event */
const modifiersOf = (event) => Number(event.altKey) + 2 * Number(event.ctrlKey) + 4 * Number(event.metaKey) + 8 * Number(event.shiftKey);

/**
 * @param {HTMLCanvasElement} canvas
 * @param {() => { width: number, height: number }} size the tab's
 * @param {import("./browser.js").Send} send
 */
export function relayInput(canvas, size, send) {
  const scale = () => size().width / canvas.getBoundingClientRect().width;
  /**
   * @param {string} type
   * @param {MouseEvent} event
   * @param {object} more
   */
  function mouse(type, event, more) {
    const box = canvas.getBoundingClientRect();
    const x = (event.clientX - box.left) * scale(), y = (event.clientY - box.top) * scale();
    send("Input.dispatchMouseEvent", { type, x, y, modifiers: modifiersOf(event), buttons: event.buttons, ...more });
  }

  /** @type {PointerEvent | undefined} where a finger came down, until it has moved too far for a tap */
  let tap;
  /** @type {PointerEvent | undefined} */
  let last;
  canvas.onpointerdown = (event) => {
    canvas.setPointerCapture(event.pointerId);
    tap = last = event;
    if (event.pointerType === "touch") event.preventDefault(); // which spares us the mouse events that would follow
  };
  canvas.onpointermove = (event) => {
    if (event.pointerType !== "touch") return mouse("mouseMoved", event, { button: event.buttons & 1 ? "left" : "none" });
    if (tap && Math.hypot(event.clientX - tap.clientX, event.clientY - tap.clientY) > tapReach) tap = undefined;
    if (!tap && last) mouse("mouseWheel", event, { buttons: 0, deltaX: (last.clientX - event.clientX) * scale(), deltaY: (last.clientY - event.clientY) * scale() });
    last = event;
  };
  canvas.onpointerup = (event) => {
    if (event.pointerType === "touch" && tap) ["mousePressed", "mouseReleased"].forEach((type) => mouse(type, event, { button: "left", clickCount: 1 }));
  };
  canvas.onmousedown = (event) => mouse("mousePressed", event, { button: buttons[event.button], clickCount: event.detail });
  canvas.onmouseup = (event) => mouse("mouseReleased", event, { button: buttons[event.button], clickCount: event.detail });
  canvas.oncontextmenu = (event) => event.preventDefault();
  canvas.addEventListener("wheel", (event) => {
    event.preventDefault();
    mouse("mouseWheel", event, { deltaX: event.deltaX, deltaY: event.deltaY });
  }, { passive: false });

  canvas.onkeydown = canvas.onkeyup = (event) => {
    const { key, code, keyCode, repeat, location } = event, down = event.type === "keydown";
    const shortcut = (event.ctrlKey || event.metaKey) && !event.getModifierState("AltGraph");
    if (shortcut && key.toLowerCase() === "v") return; // it becomes a paste of this machine's clipboard
    event.preventDefault();
    const text = !down || shortcut ? "" : key === "Enter" ? "\r" : [...key].length === 1 ? key : "";
    const command = down && event.metaKey && editing.get(key);
    send("Input.dispatchKeyEvent", {
      type: !down ? "keyUp" : text ? "keyDown" : "rawKeyDown",
      key, code, text, location, windowsVirtualKeyCode: keyCode, autoRepeat: repeat, commands: command ? [command] : [],
      modifiers: text ? 8 * Number(event.shiftKey) : modifiersOf(event), // Alt or AltGr has only chosen the character
    });
  };
}

/**
 * Relays what is pasted while the canvas has the focus. Only the document hears of that.
 * @param {HTMLCanvasElement} canvas
 * @param {import("./browser.js").Send} send
 * @param {AbortSignal} signal
 */
export function relayPaste(canvas, send, signal) {
  document.addEventListener("paste", (event) => {
    if (document.activeElement === canvas) send("Input.insertText", { text: event.clipboardData?.getData("text/plain") ?? "" });
  }, { signal });
}

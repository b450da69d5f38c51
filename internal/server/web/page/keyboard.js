// Turns the user's typing into input events.
//
// A hidden text field has the focus, and characters are taken from that field and not from key events. The user's own system has
// then applied the layout, Caps Lock, dead keys and any input method. The field also gets paste events, which need no permission.
import { h } from "./dom.js";

/** On Apple's keyboards, Option chooses a character. Elsewhere, Alt makes a shortcut. */
const altTypes = /^(Mac|iP)/.test(navigator.platform);

/** @param {MouseEvent | KeyboardEvent} event */
export const modifiersOf = (event) => Number(event.altKey) + 2 * Number(event.ctrlKey) + 4 * Number(event.metaKey) + 8 * Number(event.shiftKey);

/**
 * Reports whether a key belongs to an input method. The key that starts or ends a composition shows that only by its code.
 * @param {KeyboardEvent} event
 */
export const isComposing = (event) => event.isComposing || event.keyCode === 229;

/** @param {string} text */
const isCharacter = (text) => [...text].length === 1;

/** @param {KeyboardEvent} event */
const isShortcut = (event) => !event.getModifierState("AltGraph") && (event.ctrlKey || event.metaKey || (event.altKey && !altTypes));

/**
 * Describes a key. In a shortcut, a letter of another alphabet stands for the Latin one on the same key.
 * @param {KeyboardEvent} event
 */
function describe(event) {
  const { code, keyCode, location, repeat } = event;
  const latin = isShortcut(event) && /^[^\p{Script=Latin}\P{L}]$/u.test(event.key) && /^Key(.)$/.exec(code)?.[1].toLowerCase();
  return { key: latin || event.key, code, keyCode, location, repeat, modifiers: modifiersOf(event) };
}

/** @param {KeyboardEvent} event */
function isPaste(event) {
  if (event.key === "Insert") return event.shiftKey && !isShortcut(event);
  return event.key === "Paste" || (isShortcut(event) && !event.altKey && describe(event).key.toLowerCase() === "v");
}

/**
 * @param {HTMLElement} stage
 * @param {import("./input.js").SendInput} send
 * @param {(why: string) => void} refuse
 */
export function relayKeyboard(stage, send, refuse) {
  const field = h("textarea", { className: "keys", rows: 1, tabIndex: -1, disabled: true, autocomplete: "off", autocapitalize: "off", spellcheck: false, ariaLabel: "The screen’s keyboard" });
  field.setAttribute("autocorrect", "off");
  if (matchMedia("(pointer: coarse)").matches) field.inputMode = "none"; // a phone's keyboard would cover the screen
  stage.append(field);

  /** @type {Map<string, ReturnType<typeof describe>>} the keys that the screen has been told are down */
  const down = new Map();
  /** @type {KeyboardEvent | undefined} a key whose character the field is about to get */
  let typing;
  /** @type {KeyboardEvent | undefined} a key that is about to paste */
  let pasting;
  /** Whether the user's browser has taken that key for a paste. */
  let recognised = false;

  /** @param {KeyboardEvent} event */
  function press(event, text = "") {
    const key = { ...describe(event), ...(text && { key: text }) };
    down.set(event.code, key);
    send({ type: "keyDown", ...key, text });
  }
  /** @param {string} code */
  function lift(code, modifiers = 0) {
    const key = down.get(code);
    if (down.delete(code)) send({ type: "keyUp", ...key, repeat: false, modifiers });
  }
  /** Sends a paste key as it is if there was no text to paste, so that the screen uses its own clipboard. */
  function settlePaste() {
    // Firefox knows Ctrl+V only if one of the user's layouts has a V.
    if (pasting?.ctrlKey && !recognised && !altTypes && describe(pasting).key !== pasting.key) {
      refuse("your browser does not paste with that key in this keyboard layout; press Shift+Insert");
    } else if (pasting) {
      press(pasting);
    }
    pasting = undefined;
  }
  function sendText() {
    const text = field.value;
    field.value = "";
    if (typing && isCharacter(text)) press(typing, text);
    else if (text && !pasting) send({ type: "text", text });
    typing = undefined;
  }

  field.onkeydown = (event) => {
    settlePaste();
    typing = undefined;
    if (isComposing(event) || ["Dead", "Compose", "Process", "Unidentified"].includes(event.key)) return;
    if (isPaste(event)) {
      pasting = event;
      recognised = false;
    } else if (isCharacter(event.key) && !isShortcut(event)) {
      typing = event;
    } else {
      event.preventDefault();
      press(event);
    }
  };
  field.onkeyup = (event) => {
    settlePaste();
    if (event.code === typing?.code) typing = undefined;
    // macOS reports no release of a key that was pressed with Command.
    for (const code of event.key === "Meta" ? [...down.keys()] : [event.code]) lift(code, modifiersOf(event));
  };
  field.oninput = (event) => /** @type {InputEvent} */ (event).isComposing || sendText();
  field.addEventListener("compositionstart", () => field.classList.add("composing"));
  field.addEventListener("compositionend", () => {
    field.classList.remove("composing");
    sendText();
  });
  field.onpaste = (event) => {
    event.preventDefault();
    recognised = true;
    const text = event.clipboardData?.getData("text/plain");
    if (!text) return;
    pasting = undefined;
    send({ type: "paste", text });
  };
  // The release of a key goes to wherever the focus has moved.
  field.onblur = () => {
    down.clear();
    typing = pasting = undefined;
    send({ type: "release" });
  };

  const focus = () => field.focus({ preventScroll: true });
  return {
    focus,
    /** Takes the focus for a click, beside which an input method then shows its choices. @param {MouseEvent} event */
    focusAt({ clientX, clientY }) {
      if (field.value) field.blur(); // ends a composition, so that its text goes where it was begun
      Object.assign(field.style, { left: `${clientX}px`, top: `${clientY}px` });
      focus();
    },
    /** @param {boolean} enabled */
    enable: (enabled) => void (field.disabled = !enabled),
  };
}

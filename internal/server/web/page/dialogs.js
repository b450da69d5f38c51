// Draws copies of a browser's own windows, which its screencast does not include.
import { h } from "./dom.js";
import { isComposing } from "./keyboard.js";
import { chooseFiles, chooseOption, chooseValue, suggestions } from "./pickers.js";

/**
 * @typedef {object} Field What a dialog asks for. Each type of dialog has only some of these.
 * @property {string} value
 * @property {boolean} proxy
 * @property {{ value: string, label: string, group?: string, disabled?: boolean }[]} options
 * @property {string} type
 * @property {string} min
 * @property {string} max
 * @property {string} step
 * @property {string} accept
 * @property {boolean} multiple
 * @property {number} maxBytes
 * @property {number} maxFiles
 *
 * @typedef {{ id: number, type: string, message: string, site?: string, problem?: string, field: Field }} Dialog
 * @typedef {{ value?: string, user?: string }} Answer
 *
 * @typedef {object} Contents
 * @property {string} title
 * @property {string} [text] replaces the dialog's message
 * @property {HTMLElement[]} [fields]
 * @property {string} [yes] the label of the button that accepts, or "" for none
 * @property {string} [no] the label of the button that cancels, or "" for none
 * @property {() => Answer | Promise<Answer>} [read] throws if the fields cannot be accepted
 *
 * @typedef {(message: object) => void} Post
 */

/** @type {Record<string, (dialog: Dialog, post: Post) => Contents>} */
const kinds = {
  alert: ({ site }) => ({ title: `${site ?? "The page"} says`, no: "" }),
  confirm: ({ site }) => ({ title: `${site ?? "The page"} asks` }),
  beforeunload: () => ({ title: "Leave this page?", text: "What you have entered may not be saved.", yes: "Leave", no: "Stay" }),
  prompt({ site, field }) {
    const reply = h("input", { ariaLabel: "Your answer", value: field.value, autocomplete: "off", spellcheck: false });
    const shown = reply.value; // an input drops line breaks
    return { title: `${site ?? "The page"} asks`, fields: [reply], read: () => ({ value: reply.value === shown ? field.value : reply.value }) };
  },
  signin({ site, field }) {
    const user = h("input", { name: "user", autocomplete: "off", autocapitalize: "off", spellcheck: false });
    const password = h("input", { name: "password", type: "password", autocomplete: "off" });
    return {
      title: `Sign in to ${field.proxy ? "the proxy " : ""}${site}`,
      fields: [h("label", {}, "Name", user), h("label", {}, "Password", password)],
      yes: "Sign in",
      read: () => ({ user: user.value, value: password.value }),
    };
  },
  select: chooseOption,
  input: chooseValue,
  file: chooseFiles,
};

/**
 * Builds a dialog, which can be answered only if the user is in control.
 * @param {Dialog} dialog
 * @param {boolean} control
 * @param {Post} post
 */
export function dialogOf(dialog, control, post) {
  /** @param {boolean} accept @param {Answer} [given] */
  const answer = (accept, given) => post({ answer: { id: dialog.id, accept, ...given } });
  if (dialog.type === "suggest") return suggestions(dialog, answer);

  const { title, text = dialog.message, fields = [], yes = "OK", no = "Cancel", read } = kinds[dialog.type](dialog, post);
  const problem = h("p", { className: "problem", role: "alert" }, dialog.problem);
  const accept = h("button", { className: "primary", hidden: !yes }, yes);
  const form = h("form", { className: "dialog", role: "alertdialog", ariaLabel: title }, h("h3", {}, title), h("p", {}, text));
  if (!control) {
    form.append(h("small", {}, "Take over to answer it."));
    return form;
  }
  form.append(...fields, problem, h("div", {}, Boolean(no) && h("button", { type: "button", onclick: () => answer(false) }, no), accept));
  form.onsubmit = async (event) => {
    event.preventDefault();
    if (accept.disabled) return;
    try {
      const reading = read?.();
      accept.disabled = reading instanceof Promise;
      answer(true, await reading);
    } catch (error) {
      problem.textContent = /** @type {Error} */ (error).message;
      accept.disabled = false;
    }
  };
  form.onkeydown = (event) => {
    if (event.key === "Escape" && !isComposing(event)) answer(false);
    if (event.key === "Enter" && event.repeat) event.preventDefault(); // the key that opened the dialog is still down
  };
  return form;
}

/**
 * Moves the focus into a dialog, unless it only makes suggestions. Returns whether it did.
 * @param {HTMLElement} overlay
 */
export function focusDialog(overlay) {
  const first = overlay.querySelector(".dialog :is(input, select)") ?? [...overlay.querySelectorAll(".dialog button:not([hidden])")].at(-1);
  if (first instanceof HTMLElement) first.focus();
  if (first instanceof HTMLInputElement && first.type === "text") first.select();
  return Boolean(first);
}

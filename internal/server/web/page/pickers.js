// The contents of the dialogs that choose an option, a date, a colour or files.
import { h } from "./dom.js";

/** @import { Answer, Contents, Dialog, Post } from "./dialogs.js" */

/** The bytes of a file that go in one message. In base64 they stay within the broker's limit for a message. */
const partSize = 512 * 1024;

/**
 * @param {Dialog} dialog
 * @returns {Contents}
 */
export function chooseOption({ field }) {
  const list = h("select", { ariaLabel: "Options" });
  /** @type {HTMLOptGroupElement | undefined} */
  let current;
  for (const { value, label, group, disabled } of field.options) {
    if (group !== (current?.label ?? "")) current = group ? list.appendChild(h("optgroup", { label: group })) : undefined;
    (current ?? list).append(h("option", { value, disabled: Boolean(disabled) }, label));
  }
  list.size = Math.max(2, Math.min(12, list.querySelectorAll("*").length));
  list.value = field.value;
  list.onclick = ({ target }) => {
    if (target instanceof HTMLOptionElement && !target.disabled) list.form?.requestSubmit();
  };
  list.onkeydown = (event) => {
    if (event.key !== "Enter" || event.repeat) return;
    event.preventDefault();
    list.form?.requestSubmit();
  };
  return { title: "Choose an option", fields: [list], read: () => ({ value: list.value || field.value }) };
}

/**
 * @param {Dialog} dialog
 * @returns {Contents}
 */
export function chooseValue({ field: { type, value, min, max, step } }) {
  const title = `Choose a ${{ "color": "colour", "datetime-local": "date and time" }[type] ?? type}`;
  const input = h("input", { type, min, max, step, value, ariaLabel: title });
  return { title, fields: [input], read: () => ({ value: input.value }) };
}

/**
 * Builds the suggestions of a <datalist>. They leave the focus on the screen, so that the user can go on typing.
 * @param {Dialog} dialog
 * @param {(accept: boolean, given?: Answer) => void} answer
 */
export function suggestions({ field }, answer) {
  return h("div", { className: "suggestions", role: "group", ariaLabel: "Suggestions", onmousedown: (event) => event.preventDefault() },
    h("button", { className: "link", onclick: () => answer(false) }, "Hide"),
    ...field.options.map(({ value, label }) => h("button", { title: value, onclick: () => answer(true, { value }) }, label)));
}

/**
 * @param {Blob} part
 * @returns {Promise<string>}
 */
function base64(part) {
  return new Promise((resolve, reject) => {
    const reader = new FileReader();
    reader.onload = () => resolve(String(reader.result).split(",")[1] ?? "");
    reader.onerror = () => reject(new Error("A file cannot be read. Choose it again."));
    reader.readAsDataURL(part);
  });
}

/**
 * @param {Dialog} dialog
 * @param {Post} post
 * @returns {Contents}
 */
export function chooseFiles({ id, field }, post) {
  if (!field) return { title: "Choose a file", yes: "" };
  const { accept, multiple, maxBytes, maxFiles } = field, limit = `${maxBytes / 2 ** 20} MB`;
  const input = h("input", { type: "file", accept, multiple, required: true, ariaLabel: "Files", onchange: () => input.form?.requestSubmit() });
  const progress = h("small", { role: "status", hidden: true }, "Sending…");
  async function read() {
    const files = [...(input.files ?? [])];
    if (files.length > maxFiles) throw new Error(`Choose at most ${maxFiles} files.`);
    if (files.reduce((sum, { size }) => sum + size, 0) > maxBytes) throw new Error(`That is more than ${limit}. Choose less.`);
    // Everything is read before anything is sent, so that a file that cannot be read leaves nothing half sent.
    const parts = [];
    for (const file of files) {
      const { name, type, lastModified } = file;
      for (let at = 0; at === 0 || at < file.size; at += partSize) {
        parts.push({ id, file: at === 0 ? { name, type, lastModified } : undefined, data: await base64(file.slice(at, at + partSize)) });
      }
    }
    progress.hidden = false;
    for (const upload of parts) post({ upload });
    return {};
  }
  return { title: multiple ? "Choose files" : "Choose a file", text: `From this device, up to ${limit} in all.`, fields: [input, progress], yes: "Send", read };
}

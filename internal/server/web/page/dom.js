// Builds the page out of nodes. Nothing is ever parsed as markup, so users' text stays text.

/** @typedef {Node | string | false | undefined} Child */

/**
 * @template {keyof HTMLElementTagNameMap} Tag
 * @param {Tag} tag
 * @param {NoInfer<Partial<HTMLElementTagNameMap[Tag]>>} properties
 * @param {...Child} children
 * @returns {HTMLElementTagNameMap[Tag]}
 */
export function h(tag, properties, ...children) {
  const element = Object.assign(document.createElement(tag), properties);
  element.append(...children.filter((child) => child !== false && child !== undefined));
  return element;
}

/** @param {string} name one of the page's symbols */
export function icon(name) {
  const space = "http://www.w3.org/2000/svg";
  const svg = document.createElementNS(space, "svg");
  svg.appendChild(document.createElementNS(space, "use")).setAttribute("href", `#${name}`);
  svg.ariaHidden = "true";
  return svg;
}

/** @param {string} selector of something that the page always has */
export const $ = (selector) => /** @type {HTMLElement} */ (document.querySelector(selector));

/** @type {WeakMap<Element, string>} */
const drawn = new WeakMap();

/**
 * Refills an element only if its data has changed, so that focus and selection last.
 * @param {Element} element
 * @param {unknown} data
 * @param {() => Child[]} children
 */
export function redraw(element, data, children) {
  const version = JSON.stringify(data);
  if (drawn.get(element) !== version) {
    drawn.set(element, version);
    element.replaceChildren(...children().filter((child) => child !== false && child !== undefined));
  }
}

/** @type {ReturnType<typeof setTimeout> | undefined} */
let fading;

/** @param {Error} error */
export function complain(error) {
  const toast = $("#toast");
  (document.querySelector("dialog[open]") ?? document.body).append(toast); // or a dialog would cover it
  toast.textContent = error.message;
  clearTimeout(fading);
  fading = setTimeout(() => toast.replaceChildren(), 10_000);
}

/**
 * Asks before something that cannot be undone.
 * @param {string} title
 * @param {string} text
 * @param {string} verb
 * @returns {Promise<boolean>}
 */
export function ask(title, text, verb) {
  const dialog = /** @type {HTMLDialogElement} */ ($("#question"));
  $("#question h2").textContent = title;
  $("#question p").textContent = text;
  $("#yes").textContent = verb;
  $("#yes").onclick = () => dialog.close("yes");
  $("#no").onclick = () => dialog.close();
  dialog.returnValue = "";
  dialog.showModal();
  return new Promise((resolve) => (dialog.onclose = () => resolve(dialog.returnValue === "yes")));
}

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

/** @param {string} name the id of one of the page's SVG symbols */
export function icon(name) {
  const space = "http://www.w3.org/2000/svg";
  const svg = document.createElementNS(space, "svg");
  svg.appendChild(document.createElementNS(space, "use")).setAttribute("href", `#${name}`);
  svg.ariaHidden = "true";
  return svg;
}

/** @param {string} selector must match an element that the page always has */
export const $ = (selector) => /** @type {HTMLElement} */ (document.querySelector(selector));

/**
 * Changes an element's text only if it differs, so that a selection in it is preserved.
 * @param {Element} element
 * @param {string} text
 */
export function setText(element, text) {
  if (element.textContent !== text) element.textContent = text;
}

/** @type {WeakMap<Element, string>} */
const drawn = new WeakMap();

/**
 * Rebuilds an element's children only if its data has changed, so that focus and selection are preserved.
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

/**
 * Moves an element into the open dialog, if there is one, which would otherwise cover it and hide it from screen readers.
 * @param {HTMLElement} element
 */
export function inFront(element) {
  const front = [...document.querySelectorAll("dialog[open]")].at(-1) ?? document.body;
  if (element.parentNode !== front) front.append(element);
  return element;
}

/**
 * Shows a message for a few seconds.
 * @param {string} text
 * @param {"good" | "bad"} tone
 */
export function tell(text, tone = "good") {
  const toast = Object.assign(inFront($("#toast")), { textContent: text, className: tone });
  clearTimeout(fading);
  fading = setTimeout(() => toast.replaceChildren(), tone === "bad" ? 10_000 : 4000);
}

/** @param {Error} error */
export const complain = (error) => tell(error.message, "bad");

/**
 * Asks the user to confirm an action that cannot be undone.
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

/**
 * Makes a double click on a card or a button count as one click. The first click changes what is under the pointer, so the
 * second would undo it, confirm it unread, or hit a neighbour. The viewer's keys and tab controls are meant to be repeated.
 */
export function ignoreSecondClicks() {
  let once = false;
  /** @param {MouseEvent} event */
  function filter(event) {
    const target = /** @type {Element} */ (event.target);
    if (event.detail <= 1) {
      once = Boolean(target.closest("button, .card") && !target.closest("#tools, #typing"));
    } else if (once) {
      event.preventDefault();
      event.stopPropagation();
    }
  }
  for (const type of /** @type {const} */ (["mousedown", "mouseup", "click"])) addEventListener(type, filter, { capture: true });
}

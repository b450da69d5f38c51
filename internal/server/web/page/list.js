// Keeps a list's elements in step with its data. An item keeps its element, and so its focus, selection and picture.
import { $, h, redraw } from "./dom.js";

/**
 * @template Item
 * @typedef {object} View
 * @property {HTMLElement} element
 * @property {(item: Item) => void} update
 * @property {() => void} [dispose] is called before the element is removed
 */

/**
 * @template Item
 * @template {View<Item>} [ItemView=View<Item>]
 */
export class List {
  /** @type {Map<string, ItemView>} */
  views = new Map();

  /**
   * @param {HTMLElement} element
   * @param {(item: Item) => string} keyOf
   * @param {(item: Item) => ItemView} create
   */
  constructor(element, keyOf, create) {
    this.element = element;
    this.keyOf = keyOf;
    this.create = create;
  }

  /** @param {Item[]} items */
  show(items) {
    /** @type {Map<string, Item>} */
    const wanted = new Map();
    for (const item of items) {
      let key = this.keyOf(item);
      while (wanted.has(key)) key += "+";
      wanted.set(key, item);
    }
    for (const [key, view] of this.views) {
      if (wanted.has(key)) continue;
      view.dispose?.();
      if (view.element.contains(document.activeElement)) heirOf(view.element).focus({ preventScroll: true });
      view.element.remove();
      this.views.delete(key);
    }
    let next = this.element.firstElementChild;
    for (const [key, item] of wanted) {
      const view = this.views.get(key) ?? this.create(item);
      this.views.set(key, view);
      view.update(item);
      if (view.element === next) next = next.nextElementSibling;
      else this.element.insertBefore(view.element, next);
    }
  }
}

/**
 * Returns what takes the focus when a list's element goes: the next item in that part of the page, or else the previous one,
 * or else the part itself. It is never a button, which a key that is still held down would press.
 * @param {HTMLElement} element
 */
export function heirOf(element) {
  const around = /** @type {HTMLElement} */ (element.parentElement?.closest("[tabindex]") ?? $("main"));
  const all = [.../** @type {NodeListOf<HTMLElement>} */ (around.querySelectorAll("li[tabindex]"))], place = all.indexOf(element);
  return [...all.slice(place + 1), ...all.slice(0, place).reverse()].find((other) => other.checkVisibility()) ?? around;
}

/**
 * Returns a function that creates rows which are redrawn whenever their item changes.
 * @template Item
 * @param {(item: Item) => import("./dom.js").Child[]} children
 * @returns {() => View<Item>}
 */
export const rowsOf = (children) => () => {
  const element = h("li", { tabIndex: -1 });
  return { element, update: (item) => redraw(element, item, () => children(item)) };
};

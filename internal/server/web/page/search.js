// The search box above the cards.
import { $ } from "./dom.js";

const input = /** @type {HTMLInputElement} */ ($("#search input"));

/**
 * Removes case and accents.
 * @param {string} text
 */
const fold = (text) => text.normalize("NFKD").replace(/\p{M}/gu, "").toLowerCase();

export const isSearching = () => input.value.trim() !== "";

/**
 * Reports whether a text has every word of the search. A number must be there whole, so that "lease 1" does not find lease 12.
 * @param {string} text
 */
export function matchesSearch(text) {
  if (!isSearching()) return true;
  const folded = fold(text), numbers = folded.split(/\D+/);
  return fold(input.value).split(/\s+/).every((word) => (/^\d+$/.test(word) ? numbers.includes(word) : folded.includes(word)));
}

export function clearSearch() {
  input.value = "";
  input.dispatchEvent(new Event("input"));
}

/** @param {() => void} changed */
export const onSearch = (changed) => input.addEventListener("input", changed);

input.addEventListener("keydown", (event) => event.key === "Escape" && !event.isComposing && clearSearch());
addEventListener("keydown", (event) => {
  if (event.key !== "/" || event.ctrlKey || event.metaKey || document.querySelector("dialog[open], input:focus") || !input.checkVisibility()) return;
  event.preventDefault();
  input.focus();
  input.select();
});

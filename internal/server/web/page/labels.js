// Shortens titles, paths and names so that they can still be told apart. A label wraps and is never cut by its box, so this
// holds at any width.
import { h } from "./dom.js";

/**
 * @typedef {{ text: string, kind: "plain" | "cut" | "differs" }[]} Label
 * @typedef {{ whole: number, head: number, tail: number }} Shape A text of more than `whole` characters keeps only its ends and its differences.
 */

/** @type {Shape} */
export const titleShape = { whole: 56, head: 24, tail: 20 };
/** @type {Shape} */
export const pathShape = { whole: 32, head: 10, tail: 18 };

/** Texts that part within this many characters are not alike, so their difference is not highlighted. */
const alike = 8;
/** How much of the word around a difference is kept, on each side. */
const reach = 14;
/** A shorter run of characters is not worth an ellipsis. */
const shortestCut = 5;
const inWord = /[^\s/\\]/;

/**
 * Finds, for each text, every position at which it parts from another that has been the same so far. Any two texts share one
 * such position, so showing them all tells every pair apart.
 * @param {string[]} texts
 */
function findForks(texts) {
  const all = [...new Set(texts)].map((text) => ({ text, letters: [...text], forks: /** @type {number[]} */ ([]) }));
  const groups = [{ members: all, from: 0 }];
  for (const { members, from } of groups) {
    if (members.length < 2) continue;
    let at = from;
    while (members.every(({ letters }) => letters[at] === members[0].letters[at])) at++;
    for (const { forks } of members) forks.push(at);
    for (const branch of Map.groupBy(members, ({ letters }) => letters[at]).values()) groups.push({ members: branch, from: at });
  }
  return new Map(all.map(({ text, forks }) => [text, forks]));
}

/**
 * Returns the range that results from growing [from, to) for as long as its neighbours match a pattern.
 * @param {string[]} letters
 * @param {number} from
 * @param {number} to
 * @param {RegExp} pattern
 */
function grow(letters, from, to, pattern) {
  const first = Math.max(0, from - reach), last = Math.min(letters.length, to + reach);
  while (from > first && pattern.test(letters[from - 1])) from--;
  while (to < last && pattern.test(letters[to])) to++;
  return [from, to];
}

/**
 * Counts the letters up to the end of the last word that is certainly whole, or all of them if that is less than half.
 * @param {string[]} letters
 */
function wholeWords(letters) {
  const end = letters.findLastIndex((letter) => !inWord.test(letter));
  return end >= letters.length / 2 - 1 ? end : letters.length;
}

/**
 * @param {string} text
 * @param {number[]} forks
 * @param {Shape} shape
 * @returns {Label}
 */
function shorten(text, forks, { whole, head, tail }) {
  const letters = [...text], { length } = letters;
  /** @type {Label[number]["kind"][]} */
  const kinds = letters.map(() => (length > whole ? "cut" : "plain"));
  kinds.fill("plain", 0, wholeWords(letters.slice(0, head + 1)));
  kinds.fill("plain", length - wholeWords(letters.slice(-tail - 1).reverse()));
  for (const at of forks) kinds.fill("plain", ...grow(letters, at, at + 1, inWord));
  for (const at of forks) if (at >= alike) kinds.fill("differs", ...grow(letters, at, at + 1, /[\p{L}\p{M}\p{N}]/u));

  /** @type {Label} */
  const label = [];
  for (let from = 0, to = 0; from < length; from = to) {
    while (to < length && kinds[to] === kinds[from]) to++;
    label.push({ text: letters.slice(from, to).join(""), kind: kinds[from] === "cut" && to - from < shortestCut ? "plain" : kinds[from] });
  }
  return label;
}

/**
 * Returns a function that gives the label of any of the texts.
 * @param {(string | undefined)[]} texts all that are shown together
 * @param {Shape} shape
 * @returns {(text?: string) => Label}
 */
export function labelsOf(texts, shape) {
  const forks = findForks(texts.flatMap((text) => text || []));
  return (text = "") => shorten(text, forks.get(text) ?? [], shape);
}

/**
 * Stops a line from breaking after the dashes of an option.
 * @param {string} text
 */
const joinDashes = (text) => text.split(/(?<=^|\s)(--?\w)/).map((part, i) => (i % 2 ? h("span", { className: "joined" }, part) : part));

/**
 * Draws a label. The parts that are cut stay in the document, so that copying and screen readers get the whole text.
 * @param {Label} label
 */
export const drawLabel = (label) => h("bdi", { className: "label", title: label.map(({ text }) => text).join("") },
  ...label.flatMap(({ text, kind }) => (kind === "plain" ? joinDashes(text) : kind === "cut" ? h("span", { className: "cut" }, text) : h("mark", {}, text))));

// The recent events, newest first. While the user reads them, new ones are added out of sight, and no row moves.
import { $, h, setText } from "./dom.js";
import { List } from "./list.js";

/** @import { Happening } from "./broker.js" */

/** The most rows that pile up while the user reads. */
const longest = 1000;

const box = $("#events .rows"), news = $("#events .news");

/** @param {Happening} event */
const keyOf = (event) => `${event.time} ${event.message}`;

/** @param {Happening} event */
function toneOf({ event, state, reason }) {
  if (event === "problem" || event === "refused" || state === "lost" || reason === "surface_failed") return "bad";
  if (event === "waiting" || event === "asked" || event === "revoked" || state === "dirty") return "dirty";
  return event === "granted" ? "leased" : "";
}

/** @param {Happening} event */
function createRow(event) {
  const time = new Date(event.time);
  const element = h("li", { className: toneOf(event) },
    h("time", { dateTime: event.time, title: time.toLocaleString() }, time.toLocaleTimeString([], { hourCycle: "h23" })),
    h("span", {}, event.message));
  return { element, update() {} };
}

const list = new List(box, keyOf, createRow);
/** @type {Happening[]} */
let shown = [];
/** How many rows have been added out of sight, and how far the list was scrolled to hide them. */
let unseen = 0, pushed = 0;

function isPointedAt() {
  const selection = getSelection();
  return (matchMedia("(hover)").matches && box.matches(":hover")) || Boolean(selection && !selection.isCollapsed && selection.containsNode(box, true));
}

const isBeingRead = () => isPointedAt() || box.matches(":focus-visible") || (box.scrollTop > 0 && Math.abs(box.scrollTop - pushed) > 1);

function showNewest() {
  box.scrollTop = unseen = pushed = 0;
  news.hidden = true;
}

/** Fixes the sizes of the lists that could move the rows under the pointer or the selection. Call it before they change. */
export function holdEvents() {
  const pointed = isPointedAt(), read = isBeingRead();
  for (const rows of /** @type {NodeListOf<HTMLElement>} */ (document.querySelectorAll("aside .rows"))) {
    rows.style.height = (rows === box ? read && shown.length > 0 : pointed) ? `${rows.getBoundingClientRect().height}px` : "";
  }
  if (!read) showNewest();
}

/** @param {Happening[]} events oldest first */
export function showEvents(events) {
  const newest = box.firstElementChild;
  if (!newest || !isBeingRead()) return list.show((shown = events.toReversed()));

  const known = new Set(shown.map(keyOf)), fresh = events.filter((event) => !known.has(keyOf(event))).reverse();
  const top = newest.getBoundingClientRect().top;
  list.show((shown = [...fresh, ...shown].slice(0, longest)));
  const before = box.scrollTop;
  box.scrollTop += newest.getBoundingClientRect().top - top;
  pushed += box.scrollTop - before;
  unseen += fresh.length;
  setText(news, `${unseen} new`);
  news.hidden = unseen === 0;
}

news.onclick = () => {
  box.focus({ preventScroll: true });
  showNewest();
};
box.onscroll = () => box.scrollTop === 0 && showNewest();
box.onpointerleave = box.onblur = holdEvents;

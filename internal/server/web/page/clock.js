// Shows ages and countdowns, measured by the broker's clock.
import { h, setText } from "./dom.js";

/** The broker's time when this page's monotonic clock read 0. This machine's own clock may be wrong, and may jump. */
let origin = 0;

/** @param {number} now the broker's time */
export function setClock(now) {
  origin = now - performance.now();
}

/** @param {number} ms */
function formatDuration(ms) {
  const s = Math.max(0, Math.floor(ms / 1000));
  if (s < 60) return `${s}s`;
  if (s < 3600) return `${Math.floor(s / 60)}m ${String(s % 60).padStart(2, "0")}s`;
  if (s < 86400) return `${Math.floor(s / 3600)}h ${Math.floor(s / 60) % 60}m`;
  return `${Math.floor(s / 86400)}d ${Math.floor(s / 3600) % 24}h`;
}

/** @param {HTMLTimeElement} element */
function wind(element) {
  const age = origin + performance.now() - Date.parse(element.dateTime);
  setText(element, formatDuration(element.className === "since" ? age : -age));
  return element;
}

/**
 * @param {"since" | "until"} className
 * @param {number} time
 */
export const timer = (className, time) => wind(h("time", { className, dateTime: new Date(time).toISOString(), title: new Date(time).toLocaleString() }));

export function tick() {
  document.querySelectorAll("time.since, time.until").forEach((element) => wind(/** @type {HTMLTimeElement} */ (element)));
}

// Refreshes pictures while they are visible, at a rate that does not overload the broker.
import { call } from "./broker.js";

/** @typedef {{ path: string, every: number, due: number, inSight: boolean, busy: boolean }} Wanted */

/** How many pictures are requested at once. With several, one hung desktop does not delay the others. */
const lanes = 3;
/** How long a request may hold its lane, in milliseconds. The broker itself gives up after 20 seconds. */
const patience = 30_000;

/** @type {Map<HTMLImageElement, Wanted>} */
const wanted = new Map();
let paused = false;

const observer = new IntersectionObserver((entries) => {
  for (const { target, isIntersecting } of entries) {
    const want = wanted.get(/** @type {HTMLImageElement} */ (target));
    if (want) want.inSight = isIntersecting;
  }
  takeDue();
});

/**
 * Refreshes an image periodically. Whenever a picture cannot be fetched, the image receives a "fail" event with the error as its
 * detail.
 * @param {HTMLImageElement} image
 * @param {string} path
 * @param {number} every the minimum interval between pictures, in milliseconds
 */
export function keepFresh(image, path, every) {
  wanted.set(image, { path, every, due: 0, inSight: false, busy: false });
  observer.observe(image);
}

/** @param {HTMLImageElement} image */
export function letGo(image) {
  wanted.delete(image);
  observer.unobserve(image);
  URL.revokeObjectURL(image.src);
}

/** @param {boolean} pause */
export function pausePictures(pause) {
  paused = pause;
}

function takeDue() {
  if (paused || document.hidden) return;
  const front = document.querySelector("#viewer[open]") ?? document;
  const seen = [...wanted].filter(([image, want]) => want.inSight && front.contains(image));
  const free = lanes - seen.filter(([, want]) => want.busy).length;
  const due = seen.filter(([, want]) => !want.busy && want.due <= performance.now()).sort(([, a], [, b]) => a.due - b.due);
  for (const [image, want] of due.slice(0, Math.max(0, free))) take(image, want, seen.length);
}

/**
 * @param {HTMLImageElement} image
 * @param {Wanted} want
 * @param {number} crowd how many pictures are visible
 */
async function take(image, want, crowd) {
  const began = performance.now();
  want.busy = true;
  try {
    const picture = await (await call(`picture/${want.path}`, { signal: AbortSignal.timeout(patience) })).blob();
    if (wanted.get(image) === want) {
      URL.revokeObjectURL(image.src);
      image.src = URL.createObjectURL(picture);
    }
  } catch (error) {
    if (wanted.get(image) === want) image.dispatchEvent(new CustomEvent("fail", { detail: error }));
  }
  const now = performance.now();
  want.busy = false;
  want.due = now + Math.max(want.every, Math.min(2 * crowd * (now - began), 15_000));
  takeDue();
}

setInterval(takeDue, 250);

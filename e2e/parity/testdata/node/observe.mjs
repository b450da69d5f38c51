// What the Node scenarios share: how they report, and the probes that need nothing but a page.
import fs from "node:fs";
import os from "node:os";
import path from "node:path";

/**
 * Prints an observation.
 * @param {string} name
 * @param {unknown} value
 */
export function report(name, value) {
  console.log(`${name}: ${typeof value === "string" && !value.includes("\n") ? value : JSON.stringify(value)}`);
}

/**
 * Prints what a probe returns, or how it failed.
 * @param {string} name
 * @param {() => unknown} probe
 */
export async function observe(name, probe) {
  try {
    report(name, await probe());
  } catch (error) {
    report(name, `FAILED ${String(error).split("\n")[0]}`);
  }
}

export function temporaryFolder() {
  return fs.mkdtempSync(path.join(os.tmpdir(), "parity"));
}

/** Makes a file that is larger than the 50 MB which Playwright will send to a remote browser. */
export function largeFile() {
  const file = path.join(temporaryFolder(), "large.bin");
  fs.writeFileSync(file, "");
  fs.truncateSync(file, 80 << 20);
  return file;
}

/** @param {Uint8Array} png */
export function pictureSize(png) {
  return `${Buffer.from(png).readUInt32BE(16)}x${Buffer.from(png).readUInt32BE(20)}`;
}

/**
 * These run in the site's home page, and use only web standards.
 * @type {Record<string, () => unknown>}
 */
export const PAGE_PROBES = {
  "pointer media": () => ["hover: hover", "any-hover: hover", "pointer: fine", "any-pointer: fine"].map((query) => matchMedia(`(${query})`).matches),
  "preference media": () => ["prefers-color-scheme: dark", "prefers-reduced-motion", "forced-colors: active", "color-gamut: p3"].map((query) => matchMedia(`(${query})`).matches),
  "viewport": () => [innerWidth, innerHeight, devicePixelRatio],
  "screen": () => [screen.width, screen.height, screen.colorDepth],
  "user agent": () => navigator.userAgent,
  "webdriver": () => navigator.webdriver,
  "language and time zone": () => [navigator.languages, Intl.DateTimeFormat().resolvedOptions().timeZone],
  "focus": () => [document.hasFocus(), document.visibilityState],
  "PDF viewer": () => navigator.pdfViewerEnabled,
  "scrollbar width": () => {
    const box = document.body.appendChild(document.createElement("div"));
    box.style.cssText = "overflow: scroll; width: 100px";
    return box.offsetWidth - box.clientWidth;
  },
  "WebGL": () => ["webgl", "webgl2"].map((kind) => Boolean(document.createElement("canvas").getContext(kind))),
  "default permissions": () => Promise.all(/** @type {const} */ (["geolocation", "notifications"]).map(async (name) => (await navigator.permissions.query({ name })).state)),
  "worker": () => new Promise((resolve) => (new Worker("/worker.js").onmessage = ({ data }) => resolve(data))),
  "service worker": async () => {
    const controlled = new Promise((resolve) => (navigator.serviceWorker.oncontrollerchange = resolve));
    const registration = await navigator.serviceWorker.register("/service.js");
    await controlled;
    const text = await (await fetch("/virtual")).text();
    await registration.unregister();
    return text;
  },
  "storage of a third party's frame": async () => {
    // The frame is of another site, and holds a frame of this one. Partitioned storage keeps that one from our items.
    localStorage.shared = "yes";
    const inner = `${location.origin}/relay`;
    const frame = Object.assign(document.createElement("iframe"), { src: `${inner.replace("127.0.0.1", "localhost")}#${inner}` });
    const heard = new Promise((resolve) => (onmessage = ({ data }) => resolve(data)));
    document.body.append(frame);
    return heard.finally(() => frame.remove());
  },
};

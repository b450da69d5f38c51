/** @import * as api from "../types/index.js" */
import { BrokerError } from "./error.js";

/**
 * The feature that a broker needs for each field of a request, or "" if it needs none.
 * @type {Record<keyof api.LeaseRequest, string>}
 */
const FEATURES = {
  tag: "", port: "", wait: "", any_slot: "", name: "names",
  desktop: "env", screen: "env", wm: "env", clear: "clear",
  dpi: "dpi", stable_ports: "stable-ports",
  desktop_kind: "wayland", scale: "wayland",
  ports: "ports", wait_ms: "priority", priority: "priority", browser: "browser",
};
/** @type {Record<keyof api.BrowserRequest, string>} */
const BROWSER_FEATURES = {
  engine: "firefox", profile: "", copy: "", headless: "", retain: "", on_demand: "on-demand",
  timezone: "browser-options", locale: "browser-options", proxy: "browser-options", screen: "browser-options", preset: "browser-options",
};

/**
 * Throws if the request is invalid or needs a feature that the broker lacks. A broker ignores fields that it does not know, so it
 * would otherwise grant only part of the request.
 * @param {api.LeaseRequest} request
 * @param {api.Hello} hello
 */
export function check(request, hello) {
  rejectUnknown(request, Object.keys(FEATURES));
  const browser = (typeof request.browser === "object" && request.browser) || {};
  rejectUnknown(browser, Object.keys(BROWSER_FEATURES));
  for (const field of /** @type {const} */ (["port", "wait"])) {
    if (typeof (request[field] ?? false) !== "boolean") throw new BrokerError("bad-request", `${field} must be true or false`);
  }
  rejectUnsupported(request, FEATURES, hello);
  rejectUnsupported(browser, BROWSER_FEATURES, hello, "browser.");
}

/**
 * @param {object} options
 * @param {Record<string, string>} features
 * @param {api.Hello} hello
 */
function rejectUnsupported(options, features, hello, prefix = "") {
  for (const [field, value] of Object.entries(options)) {
    const feature = features[field];
    const requested = field === "desktop" ? value === false : Boolean(value) && !(field === "engine" && value === "chromium");
    if (feature && requested && !hello.features?.includes(feature)) {
      const remedy = hello.features?.includes("restart")
        ? "run `offstage restart`, which loses no held lease"
        : "it cannot hand its leases over, so run `offstage stop` when they have ended";
      throw new BrokerError("unsupported", `the running broker (version ${hello.version}) does not know of ${prefix}${field}; ${remedy}`);
    }
  }
}

/**
 * @param {object} options
 * @param {string[]} known
 */
function rejectUnknown(options, known) {
  const unknown = Object.keys(options).find((name) => !known.includes(name));
  if (unknown !== undefined) {
    throw new BrokerError("bad-request", `there is no option ${JSON.stringify(unknown)}; there are ${known.join(", ")}`);
  }
}

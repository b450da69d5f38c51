/** @import * as api from "../types/index.js" */
import { BrokerError } from "./error.js";

/**
 * The feature that a broker needs for each member of a request, beyond tbbroker's protocol.
 * @type {Record<keyof api.LeaseRequest, string>}
 */
const FEATURES = {
  tag: "", port: "", wait: "", any_slot: "",
  desktop: "env", screen: "env", wm: "env",
  ports: "ports", wait_ms: "priority", priority: "priority", browser: "browser",
};
const BROWSER_MEMBERS = ["profile", "copy", "headless", "retain"];

/**
 * Refuses a request that the broker would only half fill, since it ignores members that it does not know.
 * @param {api.LeaseRequest} request
 * @param {api.Hello} hello
 */
export function check(request, hello) {
  refuseUnknown(request, Object.keys(FEATURES));
  if (typeof request.browser === "object") refuseUnknown(request.browser ?? {}, BROWSER_MEMBERS);
  for (const member of /** @type {const} */ (["port", "wait"])) {
    if (typeof (request[member] ?? false) !== "boolean") throw new BrokerError("bad-request", `${member} must be true or false`);
  }
  for (const [member, value] of Object.entries(request)) {
    const feature = FEATURES[/** @type {keyof api.LeaseRequest} */ (member)];
    const asked = member === "desktop" ? value === false : Boolean(value);
    if (feature && asked && !hello.features?.includes(feature)) {
      const remedy = hello.features?.includes("restart")
        ? "run `offstage restart`, which loses no held lease"
        : "it cannot hand its leases over, so run `offstage stop` when they have ended";
      throw new BrokerError("unsupported", `the running broker (version ${hello.version}) does not know of ${member}; ${remedy}`);
    }
  }
}

/**
 * @param {object} options
 * @param {string[]} known
 */
function refuseUnknown(options, known) {
  const stray = Object.keys(options).find((name) => !known.includes(name));
  if (stray !== undefined) {
    throw new BrokerError("bad-request", `there is no option ${JSON.stringify(stray)}; there are ${known.join(", ")}`);
  }
}

// Reads and updates the environment variables that affect a browser lease.
/** @import * as api from "../types/index.js" */

const WINDOWS = process.platform === "win32";
const LANGUAGE_VARIABLES = ["LANGUAGE", "LC_ALL", "LC_MESSAGES", "LANG"];
const PROXY_VARIABLES = ["http_proxy", "https_proxy", "all_proxy"];
/** Programs disagree on whether the lower-case or the upper-case name wins, so both are set. On Windows they are the same variable. */
const NO_PROXY = WINDOWS ? ["NO_PROXY"] : ["no_proxy", "NO_PROXY"];
/** Keeps an enormous variable from pushing a request over the protocol's size limit. */
const MAX_VALUE = 16 << 10;

/**
 * The user's own no_proxy, and the value that bypassProxy replaced it with.
 * @type {{ before?: string, after?: string }}
 */
let replaced = {};

/** @param {string} name */
function inEitherCase(name) {
  return process.env[name] || process.env[name.toUpperCase()] || undefined;
}

function usersNoProxy() {
  const current = inEitherCase("no_proxy");
  return current === replaced.after ? replaced.before : current;
}

/** Returns the variables that a browser would inherit if this process launched it. On Windows, browsers follow the system's settings instead. */
export function browserEnv() {
  if (WINDOWS) return undefined;
  return Object.fromEntries([
    // A request cannot name a file, so a path into the system's zoneinfo database is reduced to the zone's name.
    ["TZ", process.env.TZ?.replace(/^.*?\/zoneinfo\//, "")],
    ...LANGUAGE_VARIABLES.map((name) => [name, process.env[name]]),
    ...PROXY_VARIABLES.map((name) => [name, inEitherCase(name)]),
    ["no_proxy", usersNoProxy()],
  ].map(([name, value]) => [name, shorten(value) || undefined]));
}

/** Cuts an overlong comma-separated list after the last item that fits. Any other overlong value becomes empty. */
function shorten(value = "") {
  return value.length > MAX_VALUE ? value.slice(0, Math.max(0, value.lastIndexOf(",", MAX_VALUE))) : value;
}

/**
 * Adds a leased browser's host to no_proxy in this process, and returns the variables that do the same for a child.
 * Otherwise clients would send the lease's secret URL to the proxy, which cannot reach our loopback address anyway.
 * @param {api.Browser} browser
 * @returns {Record<string, string>}
 */
export function bypassProxy(browser) {
  const host = new URL(browser.bidi_url ?? browser.cdp_url).hostname;
  const loopback = /^(127(\.\d+){3}|\[::1\]|localhost)$/.test(host);
  if (!loopback || ![...PROXY_VARIABLES, "ws_proxy"].some(inEitherCase)) return {};
  const before = usersNoProxy();
  const variables = Object.fromEntries(NO_PROXY.map((name) => [name, withHost(process.env[name] || inEitherCase("no_proxy"), host)]));
  Object.assign(process.env, variables);
  replaced = { before, after: inEitherCase("no_proxy") };
  return variables;
}

/**
 * @param {string | undefined} list
 * @param {string} host
 */
function withHost(list, host) {
  if (!list) return host;
  // A "*" matches every host only if it is the whole list, so nothing may be appended to it.
  return list === "*" || list.split(/[,\s]+/).includes(host) ? list : `${list},${host}`;
}

// The page's link to its broker.

/**
 * @typedef {object} Card A lease, a dirty desktop, or a browser that nobody has.
 * @property {string} id
 * @property {string} state
 * @property {number} [lease]
 * @property {string} [tag]
 * @property {string} [holder]
 * @property {number[]} [ports]
 * @property {number} [taken]
 * @property {number} [expires]
 * @property {number} [slot]
 * @property {string} [desktop]
 * @property {string} [display]
 * @property {number} [windows]
 * @property {string} [surface]
 * @property {string} [profile]
 * @property {boolean} [headless]
 * @property {boolean} [retained]
 * @property {boolean} [spare]
 * @property {number} [idleStop]
 *
 * @typedef {{ leased: number, aside: number, limit: number }} Usage
 * @typedef {{ tag: string, priority: string, lacks: string[], blocked_by: number[], client: number, profile?: string }} Waiter
 * @typedef {{ event: string, time: string, state?: string, reason?: string, message: string }} Happening
 *
 * @typedef {object} State
 * @property {number} now
 * @property {{ pid: number, version: string, started: string, problems?: string[] }} broker
 * @property {Usage} slots
 * @property {Usage} browsers
 * @property {Card[]} cards
 * @property {number} waiting
 * @property {Waiter[]} waiters
 * @property {{ name: string, lastUsed: number }[]} profiles
 * @property {Happening[]} events
 * @property {string} unshared
 */

/** How long the feed may be silent, at three of its heartbeats. */
const silence = 15_000;
const retryPause = 1500;

let key = "";

export class SignedOut extends Error {}

/**
 * Calls one of the page's routes, and throws the broker's words if it refuses.
 * @param {string} path
 * @param {RequestInit} init
 */
export async function call(path, init = {}, secret = key) {
  const response = await fetch(`ui/${path}`, { ...init, headers: { Authorization: `Bearer ${secret}` } });
  if (response.ok) return response;
  const { message } = await response.json();
  throw response.status === 401 ? new SignedOut(message) : new Error(message);
}

/** @param {string} path */
export function connect(path) {
  const url = new URL(`ui/${path}`, location.href);
  return new WebSocket(url.href.replace(/^http/, "ws"), ["offstage", `key.${key}`]);
}

/** The key outlasts the tab, so that a bookmark works, unless the browser refuses to store anything. */
function remembered(fresh = "") {
  try {
    if (fresh) localStorage.setItem("key", fresh);
    return localStorage.getItem("key") ?? "";
  } catch {
    return fresh;
  }
}

/** Takes the secret out of the address, where it would be seen and copied. */
function takeLink() {
  const secret = /^#(?:key|pass)=([\w.]+)$/.exec(location.hash)?.[1];
  history.replaceState(null, "", location.pathname);
  return secret;
}

/** @param {(string | undefined)[]} secrets to try in turn */
async function signIn(secrets) {
  let refusal = new SignedOut("");
  for (const secret of secrets.filter(Boolean)) {
    try {
      const response = await call("signin", { method: "POST", signal: AbortSignal.timeout(silence) }, secret);
      return remembered((await response.json()).key);
    } catch (error) {
      if (!(error instanceof SignedOut)) throw error;
      refusal = error;
    }
  }
  throw refusal;
}

/**
 * Reads the feed until it ends, or the page is out of sight.
 * @param {(state: State) => void} show
 * @returns {Promise<void>}
 */
function listen(show) {
  return new Promise((resolve) => {
    const socket = connect("feed");
    let watchdog = setTimeout(end, silence);
    function end() {
      clearTimeout(watchdog);
      document.removeEventListener("visibilitychange", end);
      socket.onclose = null;
      socket.close();
      resolve();
    }
    document.addEventListener("visibilitychange", end);
    socket.onclose = end;
    socket.onmessage = ({ data }) => {
      clearTimeout(watchdog);
      watchdog = setTimeout(end, silence);
      show(JSON.parse(data));
    };
  });
}

/**
 * Shows each state, across the broker's restarts. It ends only by throwing SignedOut.
 * @param {(state: State) => void} show
 * @param {() => void} gone
 */
export async function follow(show, gone) {
  const link = takeLink();
  for (;;) {
    try {
      key = await signIn([key || link, remembered()]);
      if (!document.hidden) await listen(show);
    } catch (error) {
      if (error instanceof SignedOut) throw error;
    }
    if (document.hidden) {
      await new Promise((resolve) => document.addEventListener("visibilitychange", resolve, { once: true }));
    } else {
      gone();
      await new Promise((resolve) => setTimeout(resolve, retryPause));
    }
  }
}

// The page's connection to the broker.

/**
 * @typedef {object} Card A lease, a dirty desktop, or an unleased browser.
 * @property {string} id
 * @property {string} state
 * @property {number} [lease]
 * @property {string} [tag]
 * @property {string} [name]
 * @property {string} [folder]
 * @property {string} [branch]
 * @property {boolean} [onDemand]
 * @property {"firefox"} [engine]
 * @property {boolean} [parked]
 * @property {boolean} [queued]
 * @property {string} [holder]
 * @property {number[]} [ports]
 * @property {number} [taken]
 * @property {number} [expires]
 * @property {number} [slot]
 * @property {string} [desktop]
 * @property {string} [display]
 * @property {string} [kind]
 * @property {string} [unshared]
 * @property {number} [windows]
 * @property {string} [surface]
 * @property {string} [profile]
 * @property {string} [profileId]
 * @property {boolean} [headless]
 * @property {boolean} [retained]
 * @property {boolean} [spare]
 * @property {number} [idleStop]
 *
 * @typedef {{ leased: number, aside: number, limit: number }} Usage
 * @typedef {{ tag: string, priority: string, client: number, profile?: string, asked: number, lacks: string[], leases: number[], dirty?: number[] }} Waiter
 * @typedef {{ id: string, name: string, lastUsed: number }} Profile
 * @typedef {{ event: string, time: string, state?: string, reason?: string, message: string }} Happening
 *
 * @typedef {{ id: number, leases: number[], message: string, client?: number, asked: number, expires?: number }} Ask
 * @typedef {{ asking: number, asks: Ask[] }} Help The number of requests for help, and the oldest of them.
 *
 * @typedef {object} State
 * @property {number} asking
 * @property {Ask[]} asks
 * @property {number} now
 * @property {{ pid: number, version: string, started: string, problems?: string[] }} broker
 * @property {Usage} slots
 * @property {Usage} browsers
 * @property {Card[]} cards
 * @property {number} waiting
 * @property {number} [othersWaiting]
 * @property {Waiter[]} waiters
 * @property {Profile[]} profiles
 * @property {Happening[]} events
 * @property {boolean} saves
 */

/** How long the feed may be silent before it counts as lost. This is three heartbeats. */
const silence = 15_000;
const retryPause = 1500;

let key = "";

/** The secret that was in the page's URL or, after a reload, the key to one lease. */
const link = takeLink();

/** The lease that the page's link opens, or 0 if it opens everything of its user's. */
export const onlyLease = Number(/^lease(\d+)\./.exec(link)?.[1] ?? 0);

export class SignedOut extends Error {}

/**
 * Calls one of the page's routes. If the broker refuses, it throws an error with the broker's message.
 * @param {string} path
 * @param {RequestInit} init
 */
export async function call(path, init = {}, secret = key) {
  const response = await fetch(`ui/${path}`, { ...init, headers: { Authorization: `Bearer ${secret}` } }).catch((cause) => {
    throw new Error("The broker did not answer.", { cause });
  });
  if (response.ok) return response;
  // A proxy's own errors are not JSON.
  const { message = `The request failed with HTTP status ${response.status}.` } = await response.json().catch(() => ({}));
  throw response.status === 401 ? new SignedOut(message) : new Error(message);
}

/** @param {string} path */
export function connect(path) {
  const url = new URL(`ui/${path}`, location.href);
  return new WebSocket(url.href.replace(/^http/, "ws"), ["offstage", `key.${key}`]);
}

/**
 * Saves `fresh` if it is given, and returns the saved key. The key is kept in localStorage so that a bookmark works, unless the
 * browser refuses to store anything. The key to one lease is kept in the tab's history instead. It then survives a reload, and
 * neither replaces the user's own key nor falls back on it.
 */
function remembered(fresh = "") {
  if (onlyLease) {
    if (fresh) history.replaceState({ key: fresh }, "", `#lease=${onlyLease}`);
    return fresh;
  }
  try {
    if (fresh) localStorage.setItem("key", fresh);
    return localStorage.getItem("key") ?? "";
  } catch {
    return fresh;
  }
}

/**
 * Returns the secret in the page's URL, and removes it from the address bar, where it could be seen and copied.
 * @returns {string}
 */
function takeLink() {
  if (location.hash.startsWith("#lease=") && history.state?.key) return history.state.key;
  const secret = /^#(?:key|pass)=([\w.]+)$/.exec(location.hash)?.[1];
  history.replaceState(null, "", location.pathname);
  return secret ?? "";
}

/** @param {(string | undefined)[]} secrets the secrets to try, in order */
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
 * Reads a feed until it ends, or the page is hidden or shown.
 * @template Update
 * @param {string} path
 * @param {(update: Update) => void} show
 * @returns {Promise<boolean>} whether the feed was lost
 */
function listen(path, show) {
  return new Promise((resolve) => {
    const socket = connect(path);
    let watchdog = setTimeout(end, silence);
    /** @param {Event} [event] */
    function end(event) {
      clearTimeout(watchdog);
      document.removeEventListener("visibilitychange", end);
      socket.onclose = null;
      socket.close();
      resolve(event?.type !== "visibilitychange");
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
 * Calls `show` with each new state, and reconnects when the broker restarts. While the page is hidden, it follows only the
 * requests for help. It ends only by throwing SignedOut.
 * @param {(state: State) => void} show
 * @param {(help: Help) => void} showHelp
 * @param {() => void} gone
 */
export async function follow(show, showHelp, gone) {
  for (;;) {
    try {
      key = await signIn([key || link, remembered()]);
      const lost = await (document.hidden ? listen("feed?help", showHelp) : listen("feed", show));
      if (!lost) continue;
      if (onlyLease) await signIn([key]); // the feed also ends with the lease, and then the broker has not gone
    } catch (error) {
      if (error instanceof SignedOut) throw error;
    }
    gone();
    await new Promise((resolve) => setTimeout(resolve, retryPause));
  }
}

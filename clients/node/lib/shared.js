// Takes leases on one connection that the whole process shares.
/** @import * as api from "../types/index.js" */
import path from "node:path";
import { QUEUED } from "./broker.js";
import { connectBroker } from "./connect.js";
import { Stopped, hasCode } from "./error.js";

/**
 * How many times a request is sent again after losing its broker. There is a limit because the request itself might be crashing
 * the brokers.
 */
const MAX_LOSSES = 10;

/** @type {Promise<api.Broker> | undefined} */
let shared;
let requests = 0;
/**
 * The callbacks to call if the connection is lost, by lease id.
 * @type {Map<number, (cause: api.BrokerError) => void>}
 */
const listeners = new Map();

/** @param {api.Broker} broker */
function announcesStop(broker) {
  return broker.hello.features?.includes("watch");
}

async function connect() {
  try {
    const broker = await connectBroker({ client: path.basename(process.argv[1] ?? "node") });
    broker.onLost = (cause) => {
      shared = undefined;
      for (const listener of listeners.values()) queueMicrotask(() => listener(cause));
      listeners.clear();
    };
    if (announcesStop(broker)) broker.request({ op: "watch", own: true }).catch(() => {});
    return broker;
  } catch (error) {
    shared = undefined;
    throw error;
  }
}

/**
 * Requests a lease. If the broker goes away before granting it, the request is sent to the next broker and keeps its place in the
 * queue. That is safe because a request holds nothing until it is granted.
 * @param {api.LeaseOptions} request
 * @param {boolean} clearIfSupported Ask for `clear` if the broker has it.
 */
async function take(request, clearIfSupported) {
  const deadline = performance.now() + Number(request.wait_ms);
  const queued = { ref: String(++requests) };
  for (let losses = 0; ; losses++) {
    const broker = await (shared ??= connect());
    try {
      const clear = clearIfSupported && broker.hello.features?.includes("clear");
      return await broker.lease({ ...(clear && { clear }), ...request, ...(announcesStop(broker) && { [QUEUED]: queued }) });
    } catch (error) {
      // Retrying starts a broker, so do not retry if this one may have been stopped on purpose.
      if (!hasCode(error, "lost") || error instanceof Stopped || !announcesStop(broker) || losses === MAX_LOSSES) throw error;
      request.signal?.throwIfAborted();
      if (request.wait_ms) request.wait_ms = Math.max(1, Math.ceil(deadline - performance.now()));
    }
  }
}

/** @type {typeof api.leaseSlot} */
export function leaseSlot(options = {}) {
  return leaseShared(options, false);
}

/**
 * Like leaseSlot, but whatever the tests leave on the desktop is disconnected, if the broker can do that.
 * @type {typeof api.leaseSlot}
 */
export function leaseForTests(options = {}) {
  return leaseShared(options, true);
}

/**
 * @param {NonNullable<Parameters<typeof api.leaseSlot>[0]>} options
 * @param {boolean} clearIfSupported
 * @returns {ReturnType<typeof api.leaseSlot>}
 */
async function leaseShared({ onLost, wait = true, ...options }, clearIfSupported) {
  const lease = await take({ wait, ...options }, clearIfSupported);
  if (!onLost) return lease;
  listeners.set(lease.lease, onLost);
  const release = () => {
    listeners.delete(lease.lease);
    return lease.release();
  };
  /** @type {api.Lease["handTo"]} */
  const handTo = async (pid) => {
    const held = await lease.handTo(pid);
    listeners.delete(lease.lease);
    return held;
  };
  return { ...lease, handTo, release, [Symbol.asyncDispose]: release };
}

/** @type {typeof api.leaseBrowser} */
export async function leaseBrowser(options = {}) {
  return /** @type {api.BrowserLease} */ (await leaseSlot(splitBrowserOptions(options)));
}

/**
 * Moves the options that describe the browser under `browser`. A top-level `screen` stays, because it asks for a desktop too.
 * @param {api.BrowserOptions} options
 */
export function splitBrowserOptions({ engine, profile, copy, headless, retain, timezone, locale, proxy, preset, browser, ...options }) {
  return { ...options, browser: { engine, profile, copy, headless, retain, timezone, locale, proxy, preset, ...browser } };
}

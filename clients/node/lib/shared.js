// Leases on one connection that the whole process shares.
/** @import * as api from "../types/index.js" */
import path from "node:path";
import { connectBroker } from "./connect.js";
import { Stopped, hasCode } from "./error.js";

/** How many brokers in a row may go under one request, which might be what crashes them. */
const MAX_LOSSES = 10;

/** @type {Promise<api.Broker> | undefined} */
let shared;
/**
 * Whom to tell if the connection is lost, by lease.
 * @type {Map<number, (cause: api.BrokerError) => void>}
 */
const listeners = new Map();

/** @param {api.Broker} broker */
function tellsOfStop(broker) {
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
    if (tellsOfStop(broker)) broker.request({ op: "watch", own: true }).catch(() => {});
    return broker;
  } catch (error) {
    shared = undefined;
    throw error;
  }
}

/**
 * A request holds nothing until it is granted, so one that a broker took with it is put to the next.
 * @param {api.LeaseOptions} request
 */
async function take(request) {
  const deadline = performance.now() + Number(request.wait_ms);
  for (let losses = 0; ; losses++) {
    const broker = await (shared ??= connect());
    try {
      return await broker.lease(request);
    } catch (error) {
      // Asking again starts a broker, which would undo a stop.
      if (!hasCode(error, "lost") || error instanceof Stopped || !tellsOfStop(broker) || losses === MAX_LOSSES) throw error;
      request.signal?.throwIfAborted();
      if (request.wait_ms) request.wait_ms = Math.max(1, Math.ceil(deadline - performance.now()));
    }
  }
}

/** @type {typeof api.leaseSlot} */
export async function leaseSlot({ onLost, wait = true, ...options } = {}) {
  const lease = await take({ wait, ...options });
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
export async function leaseBrowser({ profile, copy, headless, retain, ...options } = {}) {
  return /** @type {api.BrowserLease} */ (await leaseSlot({ ...options, browser: { profile, copy, headless, retain } }));
}

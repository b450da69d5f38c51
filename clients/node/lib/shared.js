// Leases on one connection that the whole process shares.
/** @import * as api from "../types/index.js" */
import path from "node:path";
import { connectBroker } from "./connect.js";

/** @type {Promise<api.Broker> | undefined} */
let shared;
/**
 * Whom to tell if the connection is lost, by lease.
 * @type {Map<number, (cause: api.BrokerError) => void>}
 */
const listeners = new Map();

async function connect() {
  try {
    const broker = await connectBroker({ client: path.basename(process.argv[1] ?? "node") });
    broker.onLost = (cause) => {
      shared = undefined;
      for (const listener of listeners.values()) queueMicrotask(() => listener(cause));
      listeners.clear();
    };
    return broker;
  } catch (error) {
    shared = undefined;
    throw error;
  }
}

/** @type {typeof api.leaseSlot} */
export async function leaseSlot({ onLost, wait = true, ...options } = {}) {
  const broker = await (shared ??= connect());
  const lease = await broker.lease({ wait, ...options });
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

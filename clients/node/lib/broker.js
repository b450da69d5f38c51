/** @import * as api from "../types/index.js" */
/** @import { Connection } from "./connection.js" */
import { realpathSync } from "node:fs";
import { browserEnv, bypassProxy } from "./environment.js";
import { hasCode } from "./error.js";
import { check } from "./request.js";

/** The error codes with which a release fails if the lease has already ended or been handed on. */
const ALREADY_ENDED = ["no-lease", "not-yours", "lost"];

/**
 * The key of the option in which `leaseSlot` passes an object that remembers a request's place in the queue across broker
 * restarts. It is a symbol because it is not part of the API.
 */
export const QUEUED = Symbol("queued");

/** @implements {api.Broker} */
export class Broker {
  #connection;
  #closed = false;
  #watching = false;
  /** @type {api.Broker["onLost"]} */
  onLost = null;

  /**
   * @param {Connection} connection
   * @param {api.Hello} hello
   */
  constructor(connection, hello) {
    this.#connection = connection;
    this.hello = hello;
    connection.ended.then((cause) => this.#closed || this.onLost?.(cause));
  }

  /** @type {api.Broker["request"]} */
  async request(request) {
    this.#watching ||= request.op === "watch";
    return this.#connection.send(request).reply;
  }

  /** @type {api.Broker["lease"]} */
  async lease({ signal, onWait, ...request } = {}) {
    /** @type {{ ref: string, place?: number } | undefined} */
    const queued = Object(request)[QUEUED];
    check(request, this.hello);
    signal?.throwIfAborted();
    if (request.browser && typeof request.browser === "object") request.browser = { ...request.browser, ...{ env: browserEnv() } };
    if (onWait && !this.#watching && this.hello.features?.includes("watch")) this.request({ op: "watch", own: true }).catch(() => {});
    const { id, reply, eventual } = this.#connection.send({ op: "lease", ...this.#folder(request), ...request, ...queued });
    if (queued) this.#recordPlace(queued, reply);
    if (onWait) this.#reportWait(request.tag ?? "", reply, onWait);
    return new Promise((resolve, reject) => {
      /** @param {unknown} reason */
      const withdraw = (reason) => {
        reject(reason);
        this.#connection.abandon(id);
        this.#cancel(id).catch(() => {}); // tbbroker has no such op
        eventual.then((late) => this.release(late.lease)).catch(() => {});
      };
      const abort = () => withdraw(signal?.reason);
      signal?.addEventListener("abort", abort);
      reply
        .finally(() => signal?.removeEventListener("abort", abort))
        .then((grant) => resolve(this.#wrap(grant)))
        .catch((error) => (hasCode(error, "no-answer") ? withdraw(error) : reject(error)));
    });
  }

  /**
   * Returns the field that tells the broker this process's working folder, which `offstage ps` shows. Stable ports need the
   * same path however the folder was reached.
   * @param {api.LeaseRequest} request
   * @returns {{ folder?: string }}
   */
  #folder(request) {
    try {
      if (!this.hello.features?.includes("names")) return {};
      return { folder: request.stable_ports ? realpathSync.native(".") : process.cwd() };
    } catch {
      return {}; // the folder has been deleted
    }
  }

  /**
   * Withdraws a request, without keeping Node alive for the answer.
   * @param {number} request
   */
  async #cancel(request) {
    const { id, reply } = this.#connection.send({ op: "cancel", request });
    this.#connection.abandon(id);
    await reply;
  }

  /**
   * Records the request's place in the queue, if the broker reports one before it replies.
   * @param {{ ref: string, place?: number }} queued
   * @param {Promise<unknown>} reply
   */
  #recordPlace(queued, reply) {
    const { listeners } = this.#connection;
    /** @type {Parameters<typeof listeners.add>[0]} */
    const listener = (event) => {
      if (event.ref === queued.ref && listeners.delete(listener)) queued.place = event.place;
    };
    listeners.add(listener);
    reply.catch(() => {}).then(() => listeners.delete(listener));
  }

  /**
   * Calls `onWait` if the broker reports that the request is waiting. The broker's event identifies the request only by its tag.
   * @param {string} tag
   * @param {Promise<unknown>} reply
   * @param {(message: string) => void} onWait
   */
  #reportWait(tag, reply, onWait) {
    const { listeners } = this.#connection;
    /** @type {Parameters<typeof listeners.add>[0]} */
    const listener = (event) => {
      if (event.event === "waiting" && (event.tag ?? "") === tag && listeners.delete(listener)) onWait(event.message);
    };
    listeners.add(listener);
    reply.catch(() => {}).then(() => listeners.delete(listener));
  }

  /**
   * @param {api.Grant} grant
   * @returns {api.Lease}
   */
  #wrap(grant) {
    const release = async () => {
      await this.release(grant.lease).catch(ignore(...ALREADY_ENDED));
    };
    /** @type {api.Lease["handTo"]} */
    const handTo = async (pid) => {
      // As in tbbroker's client, errors from both steps are ignored. The pid is undefined for a child that could not be spawned.
      const held = pid !== undefined && (await this.hold(grant.lease, pid).then(() => true, () => false));
      await release().catch(() => {});
      return held;
    };
    const { lease, slot, desktop, port, ports = port ? [port] : [], env = {}, browser, warnings = [] } = grant; // tbbroker gives only the first four
    for (const warning of warnings) console.warn(`offstage: warning: ${warning}`);
    if (browser) Object.assign(env, bypassProxy(browser));
    return { lease, slot, desktop, port, ports, env, warnings, ...(browser && { browser }), handTo, release, [Symbol.asyncDispose]: release };
  }

  /** @type {api.Broker["hold"]} */
  hold(lease, pid) {
    return this.request({ op: "hold", lease, pid });
  }

  /** @type {api.Broker["release"]} */
  release(lease) {
    return this.request({ op: "release", lease });
  }

  /** @type {api.Broker["status"]} */
  async status() {
    return this.#connection.send({ op: "status" }).reply;
  }

  stop() {
    return this.request({ op: "stop" });
  }

  close() {
    this.#closed = true;
    return this.#connection.close();
  }

  [Symbol.asyncDispose]() {
    return this.close();
  }
}

/** @param {...string} codes */
function ignore(...codes) {
  return (/** @type {unknown} */ error) => {
    if (!hasCode(error, ...codes)) throw error;
  };
}

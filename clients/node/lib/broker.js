/** @import * as api from "../types/index.js" */
/** @import { Connection } from "./connection.js" */
import { hasCode } from "./error.js";
import { check } from "./request.js";

/** What giving back a lease can meet if there is nothing left to give back. */
const ALREADY_OVER = ["no-lease", "not-yours", "lost"];

/** @implements {api.Broker} */
export class Broker {
  #connection;
  #closed = false;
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
    return this.#connection.send(request).reply;
  }

  /** @type {api.Broker["lease"]} */
  async lease({ signal, ...request } = {}) {
    check(request, this.hello);
    signal?.throwIfAborted();
    const { id, reply } = this.#connection.send({ op: "lease", ...request });
    return new Promise((resolve, reject) => {
      const granted = reply.then((grant) => this.#wrap(grant));
      const withdraw = () => {
        reject(signal?.reason);
        this.#connection.abandon(id);
        this.request({ op: "cancel", request: id }).catch(() => {}); // tbbroker has no such op
        granted.then((late) => late.release()).catch(() => {});
      };
      signal?.addEventListener("abort", withdraw);
      granted.finally(() => signal?.removeEventListener("abort", withdraw)).then(resolve, reject);
    });
  }

  /**
   * @param {api.Grant} grant
   * @returns {api.Lease}
   */
  #wrap(grant) {
    const release = async () => {
      await this.release(grant.lease).catch(ignore(...ALREADY_OVER));
    };
    /** @type {api.Lease["handTo"]} */
    const handTo = async (pid) => {
      // As in tbbroker's client, neither step can fail. A child that could not be spawned has no pid.
      const held = pid !== undefined && (await this.hold(grant.lease, pid).then(() => true, () => false));
      await release().catch(() => {});
      return held;
    };
    const { lease, slot, desktop, port, ports = port ? [port] : [], env = {}, browser } = grant; // tbbroker gives only the first four
    return { lease, slot, desktop, port, ports, env, ...(browser && { browser }), handTo, release, [Symbol.asyncDispose]: release };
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

/** @import { Socket } from "node:net" */
import { BrokerError, Stopped } from "./error.js";
import { SilenceTimer } from "./silence.js";

const MAX_REQUEST = 64 << 10;

/** Matches replies to requests on one socket. */
export class Connection {
  #socket;
  #lastID = 0;
  /** @type {Map<number, { resolve(reply: any): void, reject(error: Error): void, giveUp(error: Error): void, awaited: boolean }>} */
  #pending = new Map();
  #awaited = 0;
  #stopping = false;
  #pinging = false;
  /** @type {BrokerError | undefined} */
  #cause;
  /** @type {(cause: BrokerError) => void} */
  #resolveEnded = () => {};
  #closed;
  /**
   * Resolves to the reason why the connection ended, before any pending request is rejected with that reason.
   * @type {Promise<BrokerError>}
   */
  ended;
  /** @type {Set<(event: { event: string, tag?: string, ref?: string, place?: number, message: string }) => void>} */
  listeners = new Set();

  /**
   * @param {Socket} socket
   * @param {() => Promise<string | undefined>} inspect resolves to a message if the broker's process is frozen
   */
  constructor(socket, inspect) {
    this.silence = new SilenceTimer({ ping: () => this.#ping(), inspect, fail: (error) => this.#giveUp(error) });
    this.#socket = socket.setEncoding("utf8").unref();
    let unfinished = "";
    socket.on("data", (text) => {
      this.silence.reset();
      const lines = String(text).split("\n");
      lines[0] = unfinished + lines[0];
      unfinished = lines.pop() ?? "";
      for (const line of lines) this.#receive(line);
    });
    socket.on("error", (cause) => this.#lose({ cause }));
    this.#closed = new Promise((resolve) => socket.on("close", resolve));
    socket.on("close", () => this.#lose());
    this.ended = new Promise((resolve) => (this.#resolveEnded = resolve));
  }

  throwIfEnded() {
    if (this.#cause) throw this.#cause;
  }

  /**
   * @param {object} request
   * @returns {{ id: number, reply: Promise<any>, eventual: Promise<any> }} `reply` fails if the broker freezes, and `eventual` waits for it to resume
   */
  send(request) {
    this.throwIfEnded();
    const id = ++this.#lastID;
    const line = JSON.stringify({ ...request, id });
    if (Buffer.byteLength(line) > MAX_REQUEST) {
      // Sending it would make the broker close the connection, which would end the connection's leases.
      throw new BrokerError("too-long", `the request is over ${MAX_REQUEST} bytes`);
    }
    /** @type {(error: Error) => void} */
    let giveUp = () => {};
    const silence = new Promise((_, reject) => (giveUp = reject));
    const eventual = new Promise((resolve, reject) => this.#pending.set(id, { resolve, reject, giveUp, awaited: true }));
    this.#awaited++;
    this.silence.start();
    this.#socket.ref().write(line + "\n");
    return { id, reply: Promise.race([eventual, silence]), eventual };
  }

  /**
   * Stops keeping Node alive for a reply.
   * @param {number} id
   */
  abandon(id) {
    const pending = this.#pending.get(id);
    if (!pending?.awaited) return;
    pending.awaited = false;
    if (--this.#awaited > 0) return;
    this.#socket.unref();
    this.silence.stop();
  }

  /** Sends a ping. Any reply shows that the broker is alive, including an older broker's `unknown-op`. */
  #ping() {
    if (this.#pinging) return;
    this.#pinging = true;
    const { id, reply } = this.send({ op: "ping" });
    this.abandon(id);
    reply.catch(() => {}).then(() => (this.#pinging = false));
  }

  /**
   * Rejects the pending requests. The connection stays open, so its leases are still there if the broker resumes.
   * @param {BrokerError} error
   */
  #giveUp(error) {
    for (const [id, { awaited, giveUp }] of this.#pending) {
      if (awaited) giveUp(error);
      this.abandon(id);
    }
  }

  async close() {
    this.#end(new BrokerError("lost", "the connection to the broker was closed"));
    await this.#closed;
  }

  /** @param {string} line */
  #receive(line) {
    let message;
    try {
      message = Object(JSON.parse(line));
    } catch (cause) {
      this.#end(new BrokerError("unsupported", "what answers at the pipe is not a broker: it does not speak JSON", { cause }));
      return;
    }
    this.#stopping ||= message.event === "stopping";
    if (message.event) for (const listener of this.listeners) queueMicrotask(() => listener(message));
    const refusal = message.ok === false ? new BrokerError(message.error, message.message) : undefined;
    if (refusal && message.id === undefined) this.#end(refusal); // the broker rejected the connection itself
    const pending = this.#pending.get(message.id);
    this.abandon(message.id);
    this.#pending.delete(message.id);
    if (refusal) pending?.reject(refusal);
    else pending?.resolve(message);
  }

  /** @param {ErrorOptions} [options] */
  #lose(options) {
    if (this.#stopping) this.#end(new Stopped("lost", "the broker was stopped", options));
    else this.#end(new BrokerError("lost", "the connection to the broker was lost", options));
  }

  /** @param {BrokerError} cause */
  #end(cause) {
    this.#cause ??= cause;
    this.#resolveEnded(this.#cause);
    this.#socket.destroy();
    this.silence.stop();
    for (const { reject } of this.#pending.values()) reject(this.#cause);
    this.#pending.clear();
  }
}

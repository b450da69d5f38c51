/** @import { Socket } from "node:net" */
import { BrokerError, Stopped } from "./error.js";

const MAX_REQUEST = 64 << 10;

/** Matches replies to requests on one socket. */
export class Connection {
  #socket;
  #lastID = 0;
  /** @type {Map<number, { resolve(reply: any): void, reject(error: Error): void, awaited: boolean }>} */
  #pending = new Map();
  #awaited = 0;
  #stopping = false;
  /** @type {BrokerError | undefined} */
  #cause;
  /** @type {(cause: BrokerError) => void} */
  #tell = () => {};
  #closed;
  /**
   * Resolves to why the connection has ended, before any request fails of that.
   * @type {Promise<BrokerError>}
   */
  ended;

  /** @param {Socket} socket */
  constructor(socket) {
    this.#socket = socket.setEncoding("utf8").unref();
    let unfinished = "";
    socket.on("data", (text) => {
      const lines = String(text).split("\n");
      lines[0] = unfinished + lines[0];
      unfinished = lines.pop() ?? "";
      for (const line of lines) this.#receive(line);
    });
    socket.on("error", (cause) => this.#lose({ cause }));
    this.#closed = new Promise((resolve) => socket.on("close", resolve));
    socket.on("close", () => this.#lose());
    this.ended = new Promise((resolve) => (this.#tell = resolve));
  }

  throwIfEnded() {
    if (this.#cause) throw this.#cause;
  }

  /**
   * @param {object} request
   * @returns {{ id: number, reply: Promise<any> }}
   */
  send(request) {
    this.throwIfEnded();
    const id = ++this.#lastID;
    const line = JSON.stringify({ ...request, id });
    if (Buffer.byteLength(line) > MAX_REQUEST) {
      // The broker would close the connection, and its leases would go too.
      throw new BrokerError("too-long", `the request is over ${MAX_REQUEST} bytes`);
    }
    const reply = new Promise((resolve, reject) => this.#pending.set(id, { resolve, reject, awaited: true }));
    this.#awaited++;
    this.#socket.ref().write(line + "\n");
    return { id, reply };
  }

  /**
   * Stops keeping Node alive for a reply.
   * @param {number} id
   */
  abandon(id) {
    const pending = this.#pending.get(id);
    if (!pending?.awaited) return;
    pending.awaited = false;
    if (--this.#awaited === 0) this.#socket.unref();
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
    const refusal = message.ok === false ? new BrokerError(message.error, message.message) : undefined;
    if (refusal && message.id === undefined) this.#end(refusal); // the whole connection was turned away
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
    this.#tell(this.#cause);
    this.#socket.destroy();
    for (const { reject } of this.#pending.values()) reject(this.#cause);
    this.#pending.clear();
  }
}

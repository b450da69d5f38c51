// Notices a broker that has frozen while a request waits for it.
import { BrokerError } from "./error.js";

/** Silence is counted in one-second ticks, to exclude any time during which this process was blocked. */
const TICK_MS = 1000;
const PING_TICKS = 2;
const FROZEN_TICKS = 7;
/** How often, in ticks, the broker's program is asked to check a broker that sends no heartbeats. */
const INSPECT_TICKS = 30;

export class SilenceTimer {
  #ticks = 0;
  #inspecting = false;
  /** @type {NodeJS.Timeout | undefined} */
  #timer;
  #actions;
  /**
   * The broker's reply to the hello op, once it has arrived.
   * @type {import("../types/index.js").Hello | undefined}
   */
  hello;

  /**
   * @param {object} actions
   * @param {() => void} actions.ping asks the broker for a sign of life
   * @param {() => Promise<string | undefined>} actions.inspect resolves to a message if the broker's process is frozen
   * @param {(error: BrokerError) => void} actions.fail fails the requests that wait
   */
  constructor(actions) {
    this.#actions = actions;
  }

  start() {
    this.#timer ??= setInterval(() => this.#tick(), TICK_MS).unref();
  }

  stop() {
    clearInterval(this.#timer);
    this.#timer = undefined;
    this.#ticks = 0;
  }

  reset() {
    this.#ticks = 0;
  }

  #tick() {
    const ticks = ++this.#ticks;
    const { hello } = this;
    if (ticks >= PING_TICKS) this.#actions.ping();
    if (!hello?.features?.includes("heartbeat")) {
      // A healthy broker is also silent while it starts, and an older one during a slow op. Node cannot inspect the process, so
      // ask the broker's program.
      if (ticks % INSPECT_TICKS === (hello ? PING_TICKS + 1 : 1)) this.#inspect();
    } else if (ticks >= FROZEN_TICKS) {
      this.#fail(`the broker (pid ${hello.pid}) has not answered for ${ticks} s; if it is frozen, end it with: offstage stop --force`);
    }
  }

  async #inspect() {
    if (this.#inspecting) return;
    this.#inspecting = true;
    const before = this.#ticks;
    const message = await this.#actions.inspect();
    this.#inspecting = false;
    if (message && this.#ticks > before) this.#fail(message);
  }

  /** @param {string} message */
  #fail(message) {
    this.#actions.fail(new BrokerError("no-answer", message));
  }
}

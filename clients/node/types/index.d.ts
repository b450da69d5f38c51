/// <reference lib="esnext.disposable" />
import type { Browser, BrowserRequest, Grant, Hello, LeaseRequest, Status } from "./wire.js";

export type * from "./wire.js";

export interface ConnectOptions {
  /** The broker's socket or pipe, by name or full path. The default follows OFFSTAGE_PIPE and OFFSTAGE_HOME. */
  pipe?: string;
  /** The connection's name in status. */
  client?: string;
  /** If false, connecting fails with `no-broker` instead of starting a broker. */
  start?: boolean;
  /**
   * The broker's program. The default is TBBROKER_EXE, then on Windows an installed tbbroker.exe, then offstaged on PATH. If
   * OFFSTAGE_HOME is set, the original tbbroker is skipped.
   */
  exe?: string;
  /** Flags for a broker that has to be started. */
  args?: string[];
}

export interface LeaseOptions extends LeaseRequest {
  /** Withdraws the request. It has no effect once the lease is granted. */
  signal?: AbortSignal;
  /** Called if the request has to queue, with a sentence that says what it waits for. Concurrent requests need different tags. */
  onWait?: (message: string) => void;
}

export interface SlotOptions extends LeaseOptions {
  /** Called if the connection, and so the lease, is lost before it is released or handed on. */
  onLost?: (cause: BrokerError) => void;
}

/** `screen` asks for a desktop as well, and sizes both. `browser: { screen }` sizes the browser alone. */
export interface BrowserOptions extends SlotOptions, Omit<BrowserRequest, "screen"> {}

export interface Lease extends Grant, AsyncDisposable {
  /**
   * Hands the lease to a process. The lease then ends when that process exits, whatever happens to this one. The promise never
   * rejects. If the hold fails, as it does for a process that has exited, the lease is released and the promise resolves to
   * false.
   */
  handTo(pid: number | undefined): Promise<boolean>;
  /** Releases the lease. It is not an error if the lease has already ended or been handed on. */
  release(): Promise<void>;
}

export interface BrowserLease extends Lease {
  browser: Browser;
}

/** Connects to the broker, starting it first if none runs. */
export function connectBroker(options?: ConnectOptions): Promise<Broker>;

/**
 * Leases a slot and its desktop, on a connection that the whole process shares. It queues if necessary, even across restarts of
 * the broker.
 */
export function leaseSlot(options?: SlotOptions): Promise<Lease>;

/** Leases a browser, on the same shared connection as `leaseSlot`. It queues if necessary. */
export function leaseBrowser(options?: BrowserOptions): Promise<BrowserLease>;

/** One connection to a broker. It keeps Node alive only while a request is unanswered. */
export class Broker implements AsyncDisposable {
  private constructor();
  /** The broker's reply to the hello op that was sent on connecting. */
  readonly hello: Hello;
  /** Called once if the connection ends other than by `close`. Leases that were held only by this connection have then ended. */
  onLost: ((cause: BrokerError) => void) | null;
  lease(options?: LeaseOptions): Promise<Lease>;
  /** Keeps a lease alive for as long as a process runs, even across restarts of the broker. */
  hold(lease: number, pid: number): Promise<Reply>;
  /** Gives up this connection's claim on a lease. The lease ends once the processes that hold it have exited. */
  release(lease: number): Promise<Reply>;
  status(): Promise<Status>;
  /** Ends the broker, and every lease with it. */
  stop(): Promise<Reply>;
  /** Sends any op. */
  request(request: { op: string; [field: string]: unknown }): Promise<Reply>;
  /** Closes the connection. That ends each of its leases that no process holds. */
  close(): Promise<void>;
  [Symbol.asyncDispose](): Promise<void>;
}

export interface Reply {
  ok: true;
  [field: string]: unknown;
}

/** The error for a refused request, or for a broker that cannot be reached. */
export class BrokerError extends Error {
  constructor(code: string, message: string, options?: { cause?: unknown });
  /** One of the protocol's error codes, or the client's own: `no-broker`, `no-answer` for a frozen broker, or `lost` for a connection that has ended. */
  readonly code: string;
}

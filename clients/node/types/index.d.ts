/// <reference lib="esnext.disposable" />
import type { Browser, BrowserRequest, Grant, Hello, LeaseRequest, Status } from "./wire.js";

export type * from "./wire.js";

export interface ConnectOptions {
  /** The broker's socket or pipe, by name or full path. The default follows OFFSTAGE_PIPE and OFFSTAGE_HOME. */
  pipe?: string;
  /** The connection's name in status. */
  client?: string;
  /** False fails with `no-broker` rather than start one. */
  start?: boolean;
  /**
   * The broker's program. The default is TBBROKER_EXE, then on Windows an installed tbbroker.exe, then offstaged on PATH.
   * With OFFSTAGE_HOME set, it passes over the original tbbroker.
   */
  exe?: string;
  /** Flags for a broker that has to be started. */
  args?: string[];
}

export interface LeaseOptions extends LeaseRequest {
  /** Withdraws the request. It has no effect once the lease is granted. */
  signal?: AbortSignal;
}

export interface SlotOptions extends LeaseOptions {
  /** Called if the connection, and so the lease, is lost before it is released or handed on. */
  onLost?: (cause: BrokerError) => void;
}

export interface BrowserOptions extends Omit<SlotOptions, "browser">, BrowserRequest {}

export interface Lease extends Grant, AsyncDisposable {
  /**
   * Leaves the lease to a process: it then ends when that does, whatever becomes of this one.
   * It never rejects. If the hold fails, as it does for a process that has ended, it releases the lease and resolves to false.
   */
  handTo(pid: number | undefined): Promise<boolean>;
  /** Gives the lease back. It is no error if it has ended, or has been handed on. */
  release(): Promise<void>;
}

export interface BrowserLease extends Lease {
  browser: Browser;
}

/** Connects to the broker, starting it first if none runs. */
export function connectBroker(options?: ConnectOptions): Promise<Broker>;

/** Leases a slot and its desktop, on a connection that the whole process shares. It waits its turn, across restarts of the broker too. */
export function leaseSlot(options?: SlotOptions): Promise<Lease>;

/** Leases a browser, on that same connection. It waits its turn. */
export function leaseBrowser(options?: BrowserOptions): Promise<BrowserLease>;

/** One connection to a broker. It keeps Node alive only while a request is unanswered. */
export class Broker implements AsyncDisposable {
  private constructor();
  /** What the broker said of itself on connecting. */
  readonly hello: Hello;
  /** Called once if the connection ends other than by `close`. The leases that only it kept are then void. */
  onLost: ((cause: BrokerError) => void) | null;
  lease(options?: LeaseOptions): Promise<Lease>;
  /** Keeps a lease for as long as a process runs, across restarts of the broker too. */
  hold(lease: number, pid: number): Promise<Reply>;
  /** Gives up this connection's claim. The lease ends once its held processes have. */
  release(lease: number): Promise<Reply>;
  status(): Promise<Status>;
  /** Ends the broker, and every lease with it. */
  stop(): Promise<Reply>;
  /** Sends any op. */
  request(request: { op: string; [member: string]: unknown }): Promise<Reply>;
  /** Ends the connection, and with it every lease that no process holds. */
  close(): Promise<void>;
  [Symbol.asyncDispose](): Promise<void>;
}

export interface Reply {
  ok: true;
  [member: string]: unknown;
}

/** A refusal, or a broker that cannot be reached. */
export class BrokerError extends Error {
  constructor(code: string, message: string, options?: { cause?: unknown });
  /** One of the protocol's error codes, or the client's own: `no-broker`, or `lost` for a connection that has ended. */
  readonly code: string;
}

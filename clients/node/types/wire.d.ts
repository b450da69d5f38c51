// What passes over the pipe, in the protocol's own spelling.

export type Priority = "interactive" | "background";

export interface LeaseRequest {
  /** What the lease is for, in `offstage ps` and the log. */
  tag?: string;
  /** Lease one port. */
  port?: boolean;
  /** Lease this many ports. */
  ports?: number;
  /** Whether the slot comes with its desktop. It does unless `browser` is given without `screen` or `wm`. */
  desktop?: boolean;
  /** The desktop's size, as WxH or WxHxDEPTH. */
  screen?: string;
  /** Put a window manager on the desktop. */
  wm?: boolean;
  /** Take whichever slot is ready first, rather than the lowest. */
  any_slot?: boolean;
  /** Queue rather than fail with `full`. */
  wait?: boolean;
  /** Queue for this long at most. */
  wait_ms?: number;
  priority?: Priority;
  browser?: BrowserRequest;
}

export interface BrowserRequest {
  /** The data folder that keeps the browser's logins. Without one, the browser is a throwaway. */
  profile?: string;
  /** Take a throwaway that starts with the profile's logins. */
  copy?: boolean;
  headless?: boolean;
  /** Keep the profile's browser running between leases, however long it is idle. */
  retain?: boolean;
}

export interface Grant {
  /** The lease's id. */
  lease: number;
  /** 0 if the lease has none. */
  slot: number;
  /** "" if the lease has none. */
  desktop: string;
  /** The first of `ports`, or 0. */
  port: number;
  ports: number[];
  /** What to add to the environment of a program that runs under the lease. */
  env: Record<string, string>;
  browser?: Browser;
}

/** How to reach a leased browser. The addresses die with the lease. */
export interface Browser {
  surface: string;
  cdp_url: string;
  ws_url: string;
  /** A bare host:port, for Selenium. */
  cdp_addr?: string;
}

export interface Hello {
  protocol: number;
  version: string;
  /** The broker's pid. */
  pid: number;
  /** This process's pid, as the broker sees it. */
  client: number;
  /** What the broker has beyond tbbroker's protocol. */
  features?: string[];
}

export interface Status {
  broker: {
    pid: number;
    protocol: number;
    version: string;
    pipe: string;
    prefix: string;
    max: number;
    ports: string;
    started: string;
    log: string;
    problems?: string[];
  };
  connections: { connection: number; pid: number; client: string }[];
  slots: { slot: number; desktop: string; state: "free" | "leased" | "dirty"; lease: number; windows: number }[];
  /** Those that have a slot. */
  leases: LiveLease[];
  /** How many requests wait that want a slot. */
  waiting: number;
  browser_leases: LiveLease[];
  surfaces: {
    surface: string;
    state: "starting" | "ready" | "leased" | "stopping";
    profile: string;
    retained: boolean;
    lease: number;
    headless: boolean;
    idle_stop?: string;
  }[];
  waiters: {
    tag: string;
    priority: Priority;
    lacks: ("slot" | "browser" | "profile")[];
    blocked_by: number[];
    client: number;
    profile?: string;
  }[];
}

export interface LiveLease {
  lease: number;
  slot: number;
  desktop: string;
  port: number;
  ports: number[];
  tag: string;
  /** The taker's pid. */
  client: number;
  connected: boolean;
  holds: number[];
  taken: string;
  display?: string;
  log?: string;
  surface?: string;
  profile?: string;
  expires?: string;
}

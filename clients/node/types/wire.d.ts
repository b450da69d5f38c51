// The messages that are sent over the pipe, with the protocol's own field names.

export type Priority = "interactive" | "background";

export interface LeaseRequest {
  /** What the lease is for, in `offstage ps` and the log. */
  tag?: string;
  /** A name that offstage's commands accept in place of the lease's id. */
  name?: string;
  /** Lease one port. */
  port?: boolean;
  /** Lease this many ports. */
  ports?: number;
  /** Lease a port for each of these names. The working folder gets the same port for a name whenever it is free. */
  stable_ports?: string[];
  /** Whether the slot comes with its desktop. It does unless `browser` is given without `screen`, `dpi`, `wm` or `desktop_kind`. */
  desktop?: boolean;
  /** The desktop's size, as WxH or WxHxDEPTH. */
  screen?: string;
  /** On Linux, the desktop's resolution in dots per inch. */
  dpi?: number;
  /** Put a window manager on the desktop. */
  wm?: boolean;
  /** The kind of desktop. "x11" means the system's usual kind. */
  desktop_kind?: "x11" | "wayland";
  /** The scale factor of a Wayland desktop, from 0.5 to 4. */
  scale?: number;
  /** Take whichever slot is ready first, rather than the lowest. */
  any_slot?: boolean;
  /** On Linux, disconnect the programs that still have windows on the desktop when the lease ends. */
  clear?: boolean;
  /** Queue rather than fail with `full`. */
  wait?: boolean;
  /** Queue for this long at most. */
  wait_ms?: number;
  priority?: Priority;
  browser?: BrowserRequest;
}

export interface BrowserRequest {
  /** The default is "chromium". */
  engine?: "chromium" | "firefox";
  /** The data folder that keeps the browser's logins. Without one, the browser is a throwaway. */
  profile?: string;
  /** Take a throwaway that starts with the profile's logins. */
  copy?: boolean;
  headless?: boolean;
  /** Keep the profile's browser running between leases, however long it is idle. */
  retain?: boolean;
  /** Take the browser at the first connection, and park it while it is quiet. */
  on_demand?: boolean;
  /** An IANA name, such as Asia/Tokyo. The default follows this process's TZ. */
  timezone?: string;
  /** A language tag, such as de-DE. The default follows this process's language variables. */
  locale?: string;
  /** The URL of an HTTP, HTTPS or SOCKS proxy, which may include a user name and password. The default follows this process's proxy variables. */
  proxy?: string;
  /** The size of the browser's screen and window, as WxH. The default is the request's own `screen`. */
  screen?: string;
  /** The name of a [preset.NAME] table in the broker's config.toml. */
  preset?: string;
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
  /** The preferences that could not be applied, such as an inherited proxy. The client also prints them. */
  warnings?: string[];
}

/** How to reach a leased browser. The addresses stop working when the lease ends. */
export interface Browser {
  surface: string;
  /** This and `ws_url` are "" for Firefox. */
  cdp_url: string;
  ws_url: string;
  /** A bare host:port, for Selenium. */
  cdp_addr?: string;
  /** Firefox's WebSocket, for a WebDriver BiDi client. */
  bidi_url?: string;
  /** Firefox's port on 127.0.0.1, for `geckodriver --connect-existing`. */
  marionette_port?: number;
}

export interface Hello {
  protocol: number;
  version: string;
  /** The broker's pid. */
  pid: number;
  /** This process's pid, as the broker sees it. */
  client: number;
  /** The broker's extensions to tbbroker's protocol. */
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
    now_at?: string;
    log: string;
    problems?: string[];
    /** A command or a client started the broker because none ran. */
    automatic?: boolean;
  };
  connections: { connection: number; pid: number; client: string }[];
  slots: { slot: number; desktop: string; state: "free" | "leased" | "dirty"; lease: number; windows: number; desktop_kind?: "wayland" }[];
  /** The leases that have a slot. */
  leases: LiveLease[];
  /** The number of queued requests that want a slot. */
  waiting: number;
  browser_leases: LiveLease[];
  surfaces: {
    surface: string;
    user?: string;
    state: "starting" | "ready" | "leased" | "stopping";
    profile: string;
    retained: boolean;
    lease: number;
    headless: boolean;
    engine?: "firefox";
    idle_stop?: string;
    idle_stop_at?: string;
  }[];
  waiters: {
    tag: string;
    priority: Priority;
    lacks: ("slot" | "browser" | "profile" | "cap")[];
    user?: string;
    blocked_by: number[];
    asked_at?: string;
    client: number;
    profile?: string;
    /** The parked lease that is waiting for its browser. */
    lease?: number;
  }[];
  /** The requests for a person's help, if there are any. */
  asks?: { id: number; leases: number[]; message: string; client: number; asked: string; asked_at?: string; expires?: string; expires_at?: string }[];
}

export interface LiveLease {
  lease: number;
  slot: number;
  desktop: string;
  port: number;
  ports: number[];
  tag: string;
  /** The named user who took it. */
  user?: string;
  name?: string;
  /** The holder's working folder, and the git branch that is checked out there. */
  folder?: string;
  branch?: string;
  on_demand?: boolean;
  /** It is on demand, and has no browser at the moment. */
  parked?: boolean;
  /** The pid of the client that requested the lease. */
  client: number;
  connected: boolean;
  holds: number[];
  taken: string;
  /** Each field that ends in `_at` is an RFC 3339 time. The field without that ending is local, and has no zone. */
  taken_at?: string;
  expires_at?: string;
  display?: string;
  log?: string;
  surface?: string;
  profile?: string;
  expires?: string;
}

// Package protocol holds the wire types of offstage's protocol 1, which sends one JSON object per line over a
// Unix socket or a named pipe. It is tbbroker's protocol, extended only by optional fields and new ops.
package protocol

// Version is the protocol's number, as hello reports it.
const Version = 1

// MaxRequest is the maximum size of a request in bytes, not counting its line feed.
const MaxRequest = 64 << 10

// TimeLayout is the format of times in a Status. They are in the broker's local time, with no zone.
const TimeLayout = "2006-01-02 15:04:05"

// Hello is the reply to the hello op.
type Hello struct {
	Protocol int      `json:"protocol"`
	Version  string   `json:"version"`
	PID      int      `json:"pid"`    // the broker's pid
	Client   int      `json:"client"` // the caller's pid, as the broker sees it
	Features []string `json:"features"`
}

// Priority orders waiters: all Interactive ones come before any Background one.
type Priority string

// The priorities. The empty one means Interactive.
const (
	Interactive Priority = "interactive"
	Background  Priority = "background"
)

// The values of LeaseRequest.DesktopKind.
const (
	X11     = "x11"
	Wayland = "wayland"
)

// LeaseRequest asks for a lease. Its zero value asks for a slot and its
// desktop, and does not wait.
type LeaseRequest struct {
	// Tag says what the lease is for, in status and the log.
	Tag string `json:"tag,omitempty"`
	// Name can be given wherever the lease's id can. No two live leases have the same name, and it is never all digits.
	Name string `json:"name,omitempty"`
	// Folder is the holder's working folder, which status shows with its git branch. The Go client fills it in.
	Folder string `json:"folder,omitempty"`
	// Open asks for a lease that has no command of its own. What offstage exec starts in it lives until the lease ends.
	// Repeating an open request with the same Name and options returns the same lease. Only a local broker uses it.
	Open bool `json:"open,omitempty"`
	// IdleMS is how long an open lease lasts after it was last touched. If it is 0, the lease lasts while the caller stays
	// connected or holds it.
	IdleMS int64 `json:"idle_ms,omitempty"`
	// Desktop says whether the slot comes with its desktop. If it is nil, the slot does, unless Browser is
	// given without Screen, DPI, WM or DesktopKind.
	Desktop *bool `json:"desktop,omitempty"`
	// Screen is the desktop's size, as WxH or WxHxDepth.
	Screen string `json:"screen,omitempty"`
	// DPI is the resolution of an X desktop, in dots per inch. If it is 0, the desktop has the X server's default.
	DPI int `json:"dpi,omitempty"`
	// WM puts a window manager on the desktop.
	WM bool `json:"wm,omitempty"`
	// DesktopKind is Wayland for a private compositor. It is empty, or X11, for the system's usual kind of desktop.
	DesktopKind string `json:"desktop_kind,omitempty"`
	// Scale is the scale factor of a Wayland desktop, from 0.5 to 4. Screen is in pixels whatever the scale.
	Scale float64 `json:"scale,omitempty"`
	// AnySlot takes whichever slot is ready first. By default the request takes the lowest free slot, whose
	// desktop may still be being cleaned.
	AnySlot bool `json:"any_slot,omitempty"`
	// Early allows the grant to come while a new X desktop is still starting; see Grant.Starting. Only a local broker
	// uses it.
	Early bool `json:"early,omitempty"`
	// Clear disconnects the programs that still have windows on the desktop when
	// the lease ends, so that the desktop does not become dirty. It works on Linux only.
	Clear bool `json:"clear,omitempty"`
	// Ports is how many ports to lease.
	Ports int `json:"ports,omitempty"`
	// StablePorts asks for one port for each name, in this order, and Ports can then be left out. The same Folder and name
	// get the same port whenever it is free. It is a pointer so that requests can be compared with ==.
	StablePorts *[]string `json:"stable_ports,omitempty"`
	// Log asks for the path of a file in which the holder can keep its output. The file outlasts the lease,
	// and Status shows its path.
	Log bool `json:"log,omitempty"`
	// Wait queues the request where it would otherwise fail with Full.
	Wait bool `json:"wait,omitempty"`
	// WaitMS bounds the wait, and implies Wait.
	WaitMS   int64    `json:"wait_ms,omitempty"`
	Priority Priority `json:"priority,omitempty"`
	// Ref is the caller's own name for the request, of at most 64 bytes. The waiting event repeats it,
	// together with a Place. Set Ref only if you will send the request again when the broker is replaced,
	// because the next broker waits for you to do so.
	Ref string `json:"ref,omitempty"`
	// Place comes from an earlier broker's waiting event, and puts the request back where it was in the queue.
	Place int64 `json:"place,omitempty"`
	// TTLMS is how long, in milliseconds, a lease from a broker on another machine outlasts its last renewal.
	// A local broker's pipe ignores it.
	TTLMS int64 `json:"ttl_ms,omitempty"`
	// Browser asks for a browser.
	Browser *BrowserRequest `json:"browser,omitempty"`
}

// These are the engines of browsers.
const (
	Chromium = "chromium" // or Chrome, or Edge
	Firefox  = "firefox"
)

// BrowserRequest describes the browser to lease. Its zero value asks for a headed throwaway browser, whose
// data is discarded afterwards.
type BrowserRequest struct {
	// Engine is Chromium, which is the default, or Firefox.
	Engine string `json:"engine,omitempty"`
	// Profile names the data folder that keeps the browser's logins.
	Profile string `json:"profile,omitempty"`
	// Copy asks for a throwaway browser that starts with a copy of Profile's logins.
	Copy     bool `json:"copy,omitempty"`
	Headless bool `json:"headless,omitempty"`
	// Retain keeps Profile's browser running between leases, whatever the idle TTL.
	Retain bool `json:"retain,omitempty"`
	// OnDemand grants the lease with addresses and no browser. A connection takes a browser, which is parked when it
	// has been quiet, and comes back at the next connection.
	OnDemand bool `json:"on_demand,omitempty"`

	// Timezone is an IANA name, such as Asia/Tokyo.
	Timezone string `json:"timezone,omitempty"`
	// Locale is a language tag, such as de-DE.
	Locale string `json:"locale,omitempty"`
	// Proxy is the URL of an HTTP, HTTPS or SOCKS proxy. It may include a user name and password.
	Proxy string `json:"proxy,omitempty"`
	// Screen is the size of the browser's screen and window, as WxH. It defaults to the request's own Screen.
	Screen string `json:"screen,omitempty"`
	// Preset names a [preset.NAME] table in the broker's config.toml.
	Preset string `json:"preset,omitempty"`
	// Env holds the caller's variables, which supply defaults for the fields above.
	Env BrowserEnv `json:"env,omitzero"`
}

// BrowserEnv holds the variables that a browser would inherit if the caller launched it. They are
// preferences: the broker never refuses a request, or restarts a profile's browser, because of them.
type BrowserEnv struct {
	TZ         string `json:"TZ,omitempty"`
	Language   string `json:"LANGUAGE,omitempty"`
	LCAll      string `json:"LC_ALL,omitempty"`
	LCMessages string `json:"LC_MESSAGES,omitempty"`
	Lang       string `json:"LANG,omitempty"`
	HTTPProxy  string `json:"http_proxy,omitempty"`
	HTTPSProxy string `json:"https_proxy,omitempty"`
	AllProxy   string `json:"all_proxy,omitempty"`
	NoProxy    string `json:"no_proxy,omitempty"`
}

// Grant is the reply to the lease and attach ops.
type Grant struct {
	Lease   int64  `json:"lease"`
	Slot    int    `json:"slot"`    // 0 if the lease has none
	Desktop string `json:"desktop"` // "" if the lease has none
	Port    int    `json:"port"`    // the first of Ports, or 0
	Ports   []int  `json:"ports"`
	// Env holds the environment variables to set for a program that runs under the lease.
	Env     map[string]string `json:"env"`
	Log     string            `json:"log,omitempty"`
	Browser *Browser          `json:"browser,omitempty"`
	// Warnings name the request's preferences that could not be applied, such as an inherited proxy.
	Warnings []string `json:"warnings,omitempty"`
	// Starting means that the desktop is not ready yet. A program that opens the display waits for it. The ready op
	// answers once it is ready, or says why it failed.
	Starting bool `json:"starting,omitempty"`
	// Open means that the lease has no command of its own; see LeaseRequest.Open.
	Open bool `json:"open,omitempty"`
}

// Browser says how to reach a leased browser. The addresses stop working when the lease ends. A Chromium has only
// the CDP addresses, and a Firefox only the others.
type Browser struct {
	Surface string `json:"surface"` // "on-demand" if the browser behind the addresses can change
	CDPURL  string `json:"cdp_url"`
	WSURL   string `json:"ws_url"`
	CDPAddr string `json:"cdp_addr,omitempty"`
	// BiDiURL is the WebSocket for a WebDriver BiDi client.
	BiDiURL string `json:"bidi_url,omitempty"`
	// MarionettePort is the port of 127.0.0.1 for geckodriver --connect-existing. Like CDPAddr, it is only for the
	// broker's own machine.
	MarionettePort int `json:"marionette_port,omitempty"`
}

// HoldRequest keeps a lease for as long as a process runs.
type HoldRequest struct {
	Lease int64 `json:"lease"`
	PID   int   `json:"pid"`
	// Shim marks the process as the parent of a process tree that offstage run started. That is the only kind
	// of held process that the broker ends when it takes the lease back.
	Shim bool `json:"shim,omitempty"`
}

// EndRequest ends a lease, clears a desktop or stops browsers, regardless of who holds them. Exactly one
// field must be set.
type EndRequest struct {
	Lease   int64  `json:"lease,omitempty"`
	Slot    int    `json:"slot,omitempty"`    // clears a dirty desktop
	Surface string `json:"surface,omitempty"` // stops one browser
	Idle    bool   `json:"idle,omitempty"`    // stops the idle, unretained browsers
}

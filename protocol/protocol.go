// Package protocol holds the wire types of offstage's protocol 1: one JSON
// object to a line, over a Unix socket or a named pipe. It is tbbroker's
// protocol, grown only by optional members and new ops.
package protocol

// Version is the protocol's number, as hello reports it.
const Version = 1

// MaxRequest is the most bytes that a request may have before its line feed.
const MaxRequest = 64 << 10

// TimeLayout is how status spells a time: local, with no zone.
const TimeLayout = "2006-01-02 15:04:05"

// Hello is the reply to the hello op.
type Hello struct {
	Protocol int      `json:"protocol"`
	Version  string   `json:"version"`
	PID      int      `json:"pid"`    // the broker's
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

// LeaseRequest asks for a lease. Its zero value asks for a slot and its
// desktop, and does not wait.
type LeaseRequest struct {
	// Tag says what the lease is for, in status and the log.
	Tag string `json:"tag,omitempty"`
	// Desktop says whether the slot comes with its desktop. Unset, it does,
	// unless Browser is given without Screen or WM.
	Desktop *bool `json:"desktop,omitempty"`
	// Screen is the desktop's size, as WxH or WxHxDepth.
	Screen string `json:"screen,omitempty"`
	// WM puts a window manager on the desktop.
	WM bool `json:"wm,omitempty"`
	// AnySlot takes whichever slot is ready first rather than the lowest, whose
	// desktop may still be being scrubbed.
	AnySlot bool `json:"any_slot,omitempty"`
	// Ports is how many ports to lease.
	Ports int `json:"ports,omitempty"`
	// Log asks for the name of a file that outlasts the lease, for the holder's
	// output. Status shows it.
	Log bool `json:"log,omitempty"`
	// Wait queues the request where it would otherwise fail with Full.
	Wait bool `json:"wait,omitempty"`
	// WaitMS bounds the wait, and implies Wait.
	WaitMS   int64    `json:"wait_ms,omitempty"`
	Priority Priority `json:"priority,omitempty"`
	// TTLMS is how long a lease from a broker on another machine outlasts its last renewal. The pipe ignores it.
	TTLMS int64 `json:"ttl_ms,omitempty"`
	// Browser asks for a browser.
	Browser *BrowserRequest `json:"browser,omitempty"`
}

// BrowserRequest says which browser a lease wants. Its zero value is a headed throwaway.
type BrowserRequest struct {
	// Profile names the data folder that keeps the browser's logins.
	Profile string `json:"profile,omitempty"`
	// Copy gives a throwaway that starts with Profile's logins.
	Copy     bool `json:"copy,omitempty"`
	Headless bool `json:"headless,omitempty"`
	// Retain keeps Profile's browser running between leases, whatever the idle TTL.
	Retain bool `json:"retain,omitempty"`
}

// Grant is the reply to the lease and attach ops.
type Grant struct {
	Lease   int64  `json:"lease"`
	Slot    int    `json:"slot"`    // 0 if the lease has none
	Desktop string `json:"desktop"` // "" if the lease has none
	Port    int    `json:"port"`    // the first of Ports, or 0
	Ports   []int  `json:"ports"`
	// Env is what to set for a program that runs under the lease.
	Env     map[string]string `json:"env"`
	Log     string            `json:"log,omitempty"`
	Browser *Browser          `json:"browser,omitempty"`
}

// Browser says how to reach a leased browser. The addresses die with the lease.
type Browser struct {
	Surface string `json:"surface"`
	CDPURL  string `json:"cdp_url"`
	WSURL   string `json:"ws_url"`
	CDPAddr string `json:"cdp_addr,omitempty"`
}

// HoldRequest keeps a lease for as long as a process runs.
type HoldRequest struct {
	Lease int64 `json:"lease"`
	PID   int   `json:"pid"`
	// Shim marks the parent of a tree that offstage run started: the one kind of
	// held process that the broker ends when it takes the lease back.
	Shim bool `json:"shim,omitempty"`
}

// EndRequest takes something back, whoever has it. Exactly one member is set.
type EndRequest struct {
	Lease   int64  `json:"lease,omitempty"`
	Slot    int    `json:"slot,omitempty"`    // clears a dirty desktop
	Surface string `json:"surface,omitempty"` // stops one browser
	Idle    bool   `json:"idle,omitempty"`    // stops the idle, unretained browsers
}

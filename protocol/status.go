package protocol

// Status is the reply to the status op. Its slices are never nil.
type Status struct {
	Broker      BrokerInfo   `json:"broker"`
	Connections []Connection `json:"connections"`
	// Slots lists those whose desktop exists and has been leased.
	Slots []Slot `json:"slots"`
	// Leases and Waiting count only what has or wants a slot.
	Leases        []Lease   `json:"leases"`
	Waiting       int       `json:"waiting"`
	BrowserLeases []Lease   `json:"browser_leases"`
	Surfaces      []Surface `json:"surfaces"`
	Waiters       []Waiter  `json:"waiters"`
}

// BrokerInfo describes the running broker.
type BrokerInfo struct {
	PID      int    `json:"pid"`
	Protocol int    `json:"protocol"`
	Version  string `json:"version"`
	Pipe     string `json:"pipe"`
	Prefix   string `json:"prefix"`
	Max      int    `json:"max"`
	Ports    string `json:"ports"` // "a-b", or "" for none
	Started  string `json:"started"`
	Log      string `json:"log"`
	// Now is what the other times are to be compared with, since they have no zone.
	Now string `json:"now,omitempty"`
	// Problems says what is wrong just now, such as a full disk.
	Problems []string `json:"problems,omitempty"`
}

// Connection is one client of the pipe.
type Connection struct {
	Connection int64  `json:"connection"`
	PID        int    `json:"pid"`
	Client     string `json:"client"`
}

// The states of a Slot.
const (
	SlotFree   = "free"
	SlotLeased = "leased"
	SlotDirty  = "dirty"
)

// Slot is a slot and its desktop.
type Slot struct {
	Slot    int    `json:"slot"`
	Desktop string `json:"desktop"`
	State   string `json:"state"`
	Lease   int64  `json:"lease"`
	Windows int    `json:"windows"`
}

// Lease is a live lease.
type Lease struct {
	Lease     int64  `json:"lease"`
	Slot      int    `json:"slot"`
	Desktop   string `json:"desktop"`
	Port      int    `json:"port"`
	Tag       string `json:"tag"`
	Client    int    `json:"client"` // the taker's pid
	Connected bool   `json:"connected"`
	Holds     []int  `json:"holds"`
	Taken     string `json:"taken"`
	Ports     []int  `json:"ports"`
	Display   string `json:"display,omitempty"`
	Log       string `json:"log,omitempty"`
	Surface   string `json:"surface,omitempty"`
	Profile   string `json:"profile,omitempty"`
	Expires   string `json:"expires,omitempty"` // when its TTL runs out
}

// The states of a Surface.
const (
	SurfaceStarting = "starting"
	SurfaceReady    = "ready"
	SurfaceLeased   = "leased"
	SurfaceStopping = "stopping"
)

// Surface is one browser.
type Surface struct {
	Surface  string `json:"surface"`
	State    string `json:"state"`
	Profile  string `json:"profile"`
	Retained bool   `json:"retained"`
	Lease    int64  `json:"lease"`
	Headless bool   `json:"headless"`
	IdleStop string `json:"idle_stop,omitempty"` // when it will be stopped for idleness
}

// What a Waiter can lack.
const (
	LacksSlot    = "slot"
	LacksBrowser = "browser"
	LacksProfile = "profile"
)

// Waiter is a queued request. Status lists them in the order of service.
type Waiter struct {
	Tag      string   `json:"tag"`
	Priority Priority `json:"priority"`
	Lacks    []string `json:"lacks"`
	// BlockedBy lists the leases that have what it lacks.
	BlockedBy []int64 `json:"blocked_by"`
	Client    int     `json:"client"`
	Profile   string  `json:"profile,omitempty"`
}

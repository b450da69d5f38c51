package protocol

import "time"

// Status is the reply to the status op. Its slices are never nil, except for Asks.
//
// A time that is a string has no zone, so it is ambiguous when clocks go back. To work out an age, use the field of the
// same name that ends in At, which is zero if the broker is of an earlier version.
type Status struct {
	Broker      BrokerInfo   `json:"broker"`
	Connections []Connection `json:"connections"`
	// Slots lists the slots whose desktop exists and has been leased.
	Slots []Slot `json:"slots"`
	// Leases lists only the leases that have a slot, and Waiting counts only the requests that want one.
	Leases        []Lease   `json:"leases"`
	Waiting       int       `json:"waiting"`
	BrowserLeases []Lease   `json:"browser_leases"`
	Surfaces      []Surface `json:"surfaces"`
	Waiters       []Waiter  `json:"waiters"`
	// Asks lists the requests for help, oldest first. It is nil if there are none.
	Asks []Ask `json:"asks,omitempty"`
	// Others is set for a member of a team, whose Status lists only their own leases, browsers and waiters.
	Others *Others `json:"others,omitempty"`
}

// Others counts what a member cannot see.
type Others struct {
	Leases         int `json:"leases"`
	LeasedBrowsers int `json:"leased_browsers"`
	IdleBrowsers   int `json:"idle_browsers"` // includes those that are starting or stopping without a lease
	Waiters        int `json:"waiters"`
}

// User is a named user of a team's broker, as the tokens op lists it.
type User struct {
	Name     string `json:"name"`
	Admin    bool   `json:"admin"`
	Browsers int    `json:"browsers"` // the most browsers that the user may have at once, or 0 for no cap
	Leases   int    `json:"leases"`
	Added    string `json:"added"`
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
	// Automatic means that a command or a client started the broker because none ran.
	Automatic bool `json:"automatic,omitempty"`
	// Now and NowAt are the broker's current time. Compare the other times with them, because clocks and zones differ.
	Now   string    `json:"now,omitempty"`
	NowAt time.Time `json:"now_at,omitzero"`
	// Problems lists the broker's current problems, such as a full disk.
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
	// DesktopKind is Wayland, or empty for the system's usual kind of desktop.
	DesktopKind string `json:"desktop_kind,omitempty"`
}

// Lease is a live lease.
type Lease struct {
	Lease     int64  `json:"lease"`
	Slot      int    `json:"slot"`
	Desktop   string `json:"desktop"`
	Port      int    `json:"port"`
	Tag       string `json:"tag"`
	Client    int    `json:"client"` // the pid of the client that requested the lease
	Connected bool   `json:"connected"`
	Holds     []int  `json:"holds"`
	Taken     string `json:"taken"`
	Ports     []int  `json:"ports"`
	Display   string `json:"display,omitempty"`
	Log       string `json:"log,omitempty"`
	Surface   string `json:"surface,omitempty"`
	Profile   string `json:"profile,omitempty"`
	Expires   string `json:"expires,omitempty"` // when its TTL runs out
	User      string `json:"user,omitempty"`    // the named user who took it
	Name      string `json:"name,omitempty"`
	Folder    string `json:"folder,omitempty"`
	Branch    string `json:"branch,omitempty"` // the git branch that is checked out in Folder
	OnDemand  bool   `json:"on_demand,omitempty"`
	Parked    bool   `json:"parked,omitempty"` // it is on demand, and holds neither a browser nor its Profile

	TakenAt   time.Time `json:"taken_at,omitzero"`
	ExpiresAt time.Time `json:"expires_at,omitzero"`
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
	User     string `json:"user,omitempty"` // the named user whose lease or profile it has
	State    string `json:"state"`
	Profile  string `json:"profile"`
	Retained bool   `json:"retained"`
	Lease    int64  `json:"lease"`
	Headless bool   `json:"headless"`
	Engine   string `json:"engine,omitempty"`    // Firefox, or "" for Chromium
	Options  string `json:"options,omitempty"`   // a description for people, such as "timezone Asia/Tokyo, locale de"
	IdleStop string `json:"idle_stop,omitempty"` // when it will be stopped for idleness

	IdleStopAt time.Time `json:"idle_stop_at,omitzero"`
}

// The values in Waiter.Lacks.
const (
	LacksSlot    = "slot"
	LacksBrowser = "browser"
	LacksProfile = "profile"
	LacksCap     = "cap" // its user already has as many browsers as their token allows
)

// Waiter is a queued request. Status lists waiters in the order in which they will be served.
type Waiter struct {
	Tag      string   `json:"tag"`
	Priority Priority `json:"priority"`
	Lacks    []string `json:"lacks"`
	// BlockedBy lists the leases that hold what the request is waiting for.
	BlockedBy []int64 `json:"blocked_by"`
	Client    int     `json:"client"`
	User      string  `json:"user,omitempty"`
	Profile   string  `json:"profile,omitempty"`
	Lease     int64   `json:"lease,omitempty"` // the parked lease that is waiting for its browser
	// AskedAt is when the request reached this broker.
	AskedAt time.Time `json:"asked_at,omitzero"`
}

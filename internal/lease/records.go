package lease

import (
	"time"

	"github.com/offstage-dev/offstage/internal/browser/spec"
)

// The JSON names in this file are the stored format. Add to them; never change one.

// Process identifies a process uniquely. A later process that reuses the pid does not match.
type Process struct {
	Boot  string `json:"boot"`
	PID   int    `json:"pid"`
	Start uint64 `json:"start"`
}

// Holder is a process that keeps a lease.
type Holder struct {
	Process
	// Shim marks a process that offstage started, and that the broker may therefore end.
	Shim bool `json:"shim,omitempty"`
}

// Record is a lease, as stored and as granted. Its slices and map are never
// changed in place, so a copy may leave the machine.
type Record struct {
	ID      ID                `json:"id"`
	User    string            `json:"user,omitempty"` // empty for the owner. Profile, Key and Name are qualified with it
	Tag     string            `json:"tag"`
	Client  int               `json:"client"`
	Taken   time.Time         `json:"taken"`
	Slot    int               `json:"slot,omitempty"`
	Desktop string            `json:"desktop,omitempty"`
	Env     map[string]string `json:"env,omitempty"` // the desktop's variables
	Ports   []int             `json:"ports,omitempty"`
	Log     bool              `json:"log,omitempty"`
	Clear   bool              `json:"clear,omitempty"`
	Surface SurfaceID         `json:"surface,omitempty"`
	Profile string            `json:"profile,omitempty"` // the profile that it holds exclusively
	Secret  string            `json:"secret,omitempty"`
	CDPPort int               `json:"cdp_port,omitempty"`
	Engine  spec.Engine       `json:"engine,omitempty"` // of its browser, which decides its addresses
	Holds   []Holder          `json:"holds,omitempty"`
	Runners []Process         `json:"runners,omitempty"`
	Trees   []Tree            `json:"trees,omitempty"`
	TTL     time.Duration     `json:"ttl,omitempty"`
	Expires time.Time         `json:"expires,omitzero"`
	Key     string            `json:"key,omitempty"`
	Asked   string            `json:"asked,omitempty"`   // the request's fingerprint, which a repeat of Key must match
	Revoked string            `json:"revoked,omitempty"` // why it is being taken back
	Hosted  bool              `json:"hosted,omitempty"`
	Visited bool              `json:"visited,omitempty"` // it is hosted, and has a CDP client
	// Policy is copied from the request. A lease that an earlier version stored has none, and matches any policy.
	Policy string `json:"policy,omitempty"`
	// Takers are the users of the broker's machine who sent its request, or a repeat of it, over HTTP.
	Takers []string `json:"takers,omitempty"`
	// Queued is the time from a hosted lease's request to its admission, and Waited is the time to its grant.
	Queued time.Duration `json:"queued,omitempty"`
	Waited time.Duration `json:"waited,omitempty"`
	// Warnings tell the holder how its browser or its ports differ from what it preferred.
	Warnings []string `json:"warnings,omitempty"`
	Name     string   `json:"name,omitempty"`
	Folder   string   `json:"folder,omitempty"`
	Open     bool     `json:"open,omitempty"` // see open.go
	// OnDemand is set for an on-demand lease, whose Surface and Profile are empty while it is parked. Tabs are the
	// addresses that were last open in its browser.
	OnDemand *OnDemand `json:"on_demand,omitempty"`
	Tabs     []string  `json:"tabs,omitempty"`
	// KeepsPages is set by KeepPages, and AwakeUntil is the time until which its browser counts as in use.
	KeepsPages bool      `json:"keeps_pages,omitempty"`
	AwakeUntil time.Time `json:"awake_until,omitzero"`
	// Starting means that its desktop was not ready when it was granted. Only the broker that granted it needs to know.
	Starting bool `json:"-"`
}

// SurfaceRecord describes a browser, both in the store and to allocators.
type SurfaceRecord struct {
	ID      SurfaceID `json:"id"`
	State   string    `json:"state"`
	Profile string    `json:"profile,omitempty"`
	CopyOf  string    `json:"copy_of,omitempty"` // the profile whose logins a throwaway copies
	spec.Spec
	// Warning describes a requested setting that the browser turned out not to have.
	Warning   string    `json:"warning,omitempty"`
	Retained  bool      `json:"retained,omitempty"`
	Untidy    bool      `json:"untidy,omitempty"` // it is fixed, and may have tabs that the next holder must not get
	Handle    string    `json:"handle,omitempty"`
	IdleSince time.Time `json:"idle_since,omitzero"`
	Reason    string    `json:"reason,omitempty"`     // why it is stopping
	StopsWith string    `json:"stops_with,omitempty"` // the key of the hosted lease whose end stops it
	// Allocator and Fixed come from the Config under which the browser was started. Old records have neither.
	Allocator string `json:"allocator,omitempty"`
	Fixed     bool   `json:"fixed,omitempty"`
}

// User is a named user.
type User struct {
	Name string `json:"name"`
	// Hash is the SHA-256 of the user's token, in hex. The token itself is never stored.
	Hash     string    `json:"hash"`
	Admin    bool      `json:"admin,omitempty"`
	Browsers int       `json:"browsers,omitempty"` // the user's cap, or 0 for none
	Added    time.Time `json:"added"`
}

// These are the reasons why a browser is stopped or a lease ends.
const (
	ReasonIdleTTL       = "idle_ttl"
	ReasonPressure      = "capacity_pressure"
	ReasonReleased      = "released"
	ReasonModeChange    = "mode_change"
	ReasonSurfaceFailed = "surface_failed"
	ReasonReconcile     = "reconcile"
	ReasonOperator      = "operator"

	ReasonDisconnected = "disconnected"
	ReasonExited       = "exited"
	ReasonExpired      = "expired"
	ReasonStopped      = "broker_stopped"
	ReasonOutage       = "store_lost"
	ReasonDesktopLost  = "desktop_lost"
)

const (
	counterLease   = "lease"
	counterSurface = "surface"
	counterCDPPort = "cdp_port"
)

// Stored is the state that results from all the Writes so far.
type Stored struct {
	Leases   []Record
	Surfaces []SurfaceRecord
	Counters map[string]int64
	Bars     []Bar // oldest first
	Users    []User
	Ports    []StablePort
}

// Write is one change to what is stored.
type Write interface {
	// Key is equal for writes to the same thing, of which only the last matters.
	Key() any
}

type (
	// PutLease stores a lease that a process or a TTL keeps.
	PutLease struct{ Lease Record }
	// DropLease forgets a lease.
	DropLease struct{ Lease ID }
	// PutSurface stores a browser's record.
	PutSurface struct{ Surface SurfaceRecord }
	// DropSurface deletes a browser's record, and records its stop.
	DropSurface struct {
		Surface SurfaceRecord
		At      time.Time
	}
	// PutUser stores a named user.
	PutUser struct{ User User }
	// DropUser forgets a named user.
	DropUser struct{ Name string }
	// SetCounter stores a number.
	SetCounter struct {
		Name  string
		Value int64
	}
)

// Key is the lease's id.
func (w PutLease) Key() any { return w.Lease.ID }

// Key is the lease's id.
func (w DropLease) Key() any { return w.Lease }

// Key is the browser's id.
func (w PutSurface) Key() any { return w.Surface.ID }

// Key is the browser's id.
func (w DropSurface) Key() any { return w.Surface.ID }

// Key is the user's name.
func (w PutUser) Key() any { return DropUser{Name: w.User.Name} }

// Key is the user's name.
func (w DropUser) Key() any { return w }

// Key is the counter's name.
func (w SetCounter) Key() any { return w.Name }

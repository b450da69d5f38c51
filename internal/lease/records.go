package lease

import "time"

// The JSON names in this file are the stored format. Add to them; never change one.

// Process identifies a process for good: a reused pid does not match.
type Process struct {
	Boot  string `json:"boot"`
	PID   int    `json:"pid"`
	Start uint64 `json:"start"`
}

// Holder is a process that keeps a lease.
type Holder struct {
	Process
	// Shim marks one that we started, and so may end.
	Shim bool `json:"shim,omitempty"`
}

// Record is a lease, as stored and as granted. Its slices and map are never
// changed in place, so a copy may leave the machine.
type Record struct {
	ID      ID                `json:"id"`
	Tag     string            `json:"tag"`
	Client  int               `json:"client"`
	Taken   time.Time         `json:"taken"`
	Slot    int               `json:"slot,omitempty"`
	Desktop string            `json:"desktop,omitempty"`
	Env     map[string]string `json:"env,omitempty"` // the desktop's
	Ports   []int             `json:"ports,omitempty"`
	Log     bool              `json:"log,omitempty"`
	Surface SurfaceID         `json:"surface,omitempty"`
	Profile string            `json:"profile,omitempty"` // the one that it has to itself
	Secret  string            `json:"secret,omitempty"`
	CDPPort int               `json:"cdp_port,omitempty"`
	Holds   []Holder          `json:"holds,omitempty"`
	Runners []Process         `json:"runners,omitempty"`
	TTL     time.Duration     `json:"ttl,omitempty"`
	Expires time.Time         `json:"expires,omitzero"`
	Key     string            `json:"key,omitempty"`
	Asked   string            `json:"asked,omitempty"`   // what a repeat of Key must ask for too
	Revoked string            `json:"revoked,omitempty"` // why it is being taken back
	Hosted  bool              `json:"hosted,omitempty"`
	Visited bool              `json:"visited,omitempty"` // it is hosted, and has a CDP client
}

// SurfaceRecord is a surface, as stored and as allocators see it.
type SurfaceRecord struct {
	ID        SurfaceID `json:"id"`
	State     string    `json:"state"`
	Profile   string    `json:"profile,omitempty"`
	CopyOf    string    `json:"copy_of,omitempty"` // a throwaway's source of logins
	Headless  bool      `json:"headless,omitempty"`
	Retained  bool      `json:"retained,omitempty"`
	Untidy    bool      `json:"untidy,omitempty"` // it is fixed, and may have tabs that the next holder must not get
	Handle    string    `json:"handle,omitempty"`
	IdleSince time.Time `json:"idle_since,omitzero"`
	Reason    string    `json:"reason,omitempty"`     // why it is stopping
	StopsWith string    `json:"stops_with,omitempty"` // the key of the hosted lease whose end stops it
	// Allocator and Fixed are those of the Config that it was started under. Early records have neither.
	Allocator string `json:"allocator,omitempty"`
	Fixed     bool   `json:"fixed,omitempty"`
}

// Why a surface is stopped, or a lease ends.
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
)

const (
	counterLease   = "lease"
	counterSurface = "surface"
	counterCDPPort = "cdp_port"
)

// Stored is all that Writes have left.
type Stored struct {
	Leases   []Record
	Surfaces []SurfaceRecord
	Counters map[string]int64
	Bars     []Bar // oldest first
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
	// PutSurface stores a surface.
	PutSurface struct{ Surface SurfaceRecord }
	// DropSurface forgets a surface, and records its stop.
	DropSurface struct {
		Surface SurfaceRecord
		At      time.Time
	}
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

// Key is the surface's id.
func (w PutSurface) Key() any { return w.Surface.ID }

// Key is the surface's id.
func (w DropSurface) Key() any { return w.Surface.ID }

// Key is the counter's name.
func (w SetCounter) Key() any { return w.Name }

package lease

import (
	"time"

	"github.com/offstage-dev/offstage/protocol"
)

// Effect is work for the machine's caller.
type Effect interface{ isEffect() }

type (
	// Reply answers a Ticket.
	Reply struct {
		Ticket Ticket
		Err    *protocol.Error
		Lease  *Record
		// Durable holds the reply until every write so far is stored.
		Durable bool
		// Granted says that Lease is new. If it cannot be stored, nobody will learn of it: end it.
		Granted bool
	}
	// Notice goes to the log and the watchers.
	Notice struct {
		Event    protocol.Event
		Audience []ConnID // those whose own business it is
	}
	// Unwatch says that no lease is kept by the process any more.
	Unwatch struct{ Process Process }
	// EndTree asks a shim of ours to end its tree. Exited follows.
	EndTree struct{ Shim Process }
	// Keep says whom a lease's desktop and surface should outlive if the broker vanishes.
	Keep struct {
		Desktop string
		Surface SurfaceID
		Holders []Process
		Until   time.Time
	}

	// Probe asks which of a starting lease's ports somebody else has.
	Probe struct {
		Lease ID
		Ports []int
	}
	// Open makes a lease's folder and CDP addresses. It keeps the record's CDPPort
	// if there is one, and otherwise takes the next after LastCDPPort.
	Open struct {
		Lease       Record
		LastCDPPort int
	}
	// Close undoes Open, even one in flight. CDP clients are cut before the next effect begins.
	Close struct{ Lease ID }
	// Suspend cuts a lease's CDP clients, and keeps them out until the next Open.
	Suspend struct{ Lease ID }

	// PrepareDesktop makes or scrubs a desktop, unless windows remain on it.
	PrepareDesktop struct {
		Name string
		Spec Spec
	}
	// AwaitEmpty waits for a dirty desktop's windows to go.
	AwaitEmpty struct{ Name string }
	// ClearDesktop rids a dirty desktop of its windows.
	ClearDesktop struct{ Name string }
	// DropDesktop ends, once it is empty, a desktop that the settings have no slot for.
	DropDesktop struct{ Name string }

	// StartSurface launches a browser, once every write so far is stored.
	StartSurface struct{ Surface SurfaceRecord }
	// CheckSurface asks whether an idle browser still answers.
	CheckSurface struct{ Surface SurfaceRecord }
	// TidySurface leaves a browser with one fresh tab.
	TidySurface struct{ Surface SurfaceRecord }
	// StopSurface ends a browser. A start in flight is aborted and waited for first.
	// A fixed one runs on, so it is tidied if it is Untidy, and until then has not stopped.
	StopSurface struct {
		Surface SurfaceRecord
		// CutOff is a lease whose CDP clients must be cut first, as no browser's end will do that.
		CutOff ID
	}
	// ListSurfaces asks the allocator what exists.
	ListSurfaces struct{}
)

func (Reply) isEffect()          {}
func (Notice) isEffect()         {}
func (Unwatch) isEffect()        {}
func (EndTree) isEffect()        {}
func (Keep) isEffect()           {}
func (Probe) isEffect()          {}
func (Open) isEffect()           {}
func (Close) isEffect()          {}
func (Suspend) isEffect()        {}
func (PrepareDesktop) isEffect() {}
func (AwaitEmpty) isEffect()     {}
func (ClearDesktop) isEffect()   {}
func (DropDesktop) isEffect()    {}
func (StartSurface) isEffect()   {}
func (CheckSurface) isEffect()   {}
func (TidySurface) isEffect()    {}
func (StopSurface) isEffect()    {}
func (ListSurfaces) isEffect()   {}

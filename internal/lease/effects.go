package lease

import (
	"time"

	"github.com/offstage-dev/offstage/internal/browser/spec"
	"github.com/offstage-dev/offstage/protocol"
)

// Effect is work for the machine's caller.
type Effect interface{ isEffect() }

type (
	// Reply answers a Ticket.
	Reply struct {
		Ticket Ticket
		Err    *protocol.Error
		// Cause is the error that a browser reported, if that is why a request was refused.
		Cause  error
		Lease  *Record
		Answer *protocol.Answer
		// Durable means that the reply must be delayed until every write so far is stored.
		Durable bool
		// Granted means that Lease is new. If it cannot be stored, the caller must end it, because no client will learn
		// of it.
		Granted bool
	}
	// Notice is an event for the log and the watchers.
	Notice struct {
		Event    protocol.Event
		Audience []ConnID // the connections that the event concerns
	}
	// Unwatch tells the caller to stop watching a process, because it no longer keeps any lease.
	Unwatch struct{ Process Process }
	// EndTree asks a shim that offstage started to end its process tree. An Exited event follows.
	EndTree struct{ Shim Process }
	// Keep tells a lease's desktop and browser how long to stay alive if the broker disappears: while any of Holders
	// runs, or until Until.
	Keep struct {
		Desktop string
		Surface SurfaceID
		Holders []Process
		Until   time.Time
	}

	// Probe asks which of a starting lease's ports are in use by another program.
	Probe struct {
		Lease ID
		Ports []int
		// Returning lists those of Ports that the same folder has had before. The connections that its last server closed
		// do not make them busy, because they do not keep that server from starting again.
		Returning []int
	}
	// Open creates a lease's folder and CDP addresses. It uses the record's CDPPort if that is set, and otherwise
	// the next port after LastCDPPort. A restored lease that is Revoked gets no addresses.
	Open struct {
		Lease       Record
		LastCDPPort int
	}
	// Close undoes Open, even if the Open is still in flight. CDP clients must be disconnected before the next
	// effect begins.
	Close struct{ Lease ID }
	// CutOff disconnects a lease's CDP clients for good, and tells them why. It must be done before the next effect
	// begins.
	CutOff struct {
		Lease ID
		Why   string
	}
	// Suspend disconnects a lease's CDP clients, and refuses new ones until the next Open.
	Suspend struct{ Lease ID }

	// PrepareDesktop creates a desktop, or resets (scrubs) a used one, unless windows remain on it.
	PrepareDesktop struct {
		Name string
		Spec Spec
		// Clear means that the programs that remain on the desktop are disconnected first.
		Clear bool
		// Early allows the answer to come while a new desktop is still starting.
		Early bool
	}
	// CheckDesktop asks whether a clean desktop is still usable, and ends it if not.
	CheckDesktop struct{ Name string }
	// StopDesktop ends a clean desktop that has gone unused.
	StopDesktop struct{ Name string }
	// AwaitEmpty waits until a dirty desktop has no windows.
	AwaitEmpty struct{ Name string }
	// ClearDesktop removes the windows from a dirty desktop.
	ClearDesktop struct{ Name string }
	// DropDesktop ends a desktop that has no slot under the current settings, once the desktop is empty.
	DropDesktop struct{ Name string }

	// StartSurface launches a browser, once every write so far is stored.
	StartSurface struct {
		Surface SurfaceRecord
		Logins  spec.Logins // the credentials for the browser's proxies
	}
	// CheckSurface asks whether an idle browser still answers.
	CheckSurface struct{ Surface SurfaceRecord }
	// SaveCookies makes a profile's browser write its cookies to disk, which it otherwise does only every 30
	// seconds. A reply in the same step waits for the write, so that a holder cannot lose its login after being told
	// that its lease has ended.
	SaveCookies struct{ Surface SurfaceRecord }
	// TidySurface leaves a browser with one fresh tab.
	TidySurface struct{ Surface SurfaceRecord }
	// StopSurface ends a browser. If its start is in flight, the start is aborted and waited for first. A fixed
	// browser keeps running instead. If it is Untidy it must be tidied, and it does not count as stopped until that
	// is done.
	StopSurface struct{ Surface SurfaceRecord }
	// ListSurfaces asks the allocator which browsers exist.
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
func (CutOff) isEffect()         {}
func (Suspend) isEffect()        {}
func (PrepareDesktop) isEffect() {}
func (CheckDesktop) isEffect()   {}
func (StopDesktop) isEffect()    {}
func (AwaitEmpty) isEffect()     {}
func (ClearDesktop) isEffect()   {}
func (DropDesktop) isEffect()    {}
func (StartSurface) isEffect()   {}
func (CheckSurface) isEffect()   {}
func (SaveCookies) isEffect()    {}
func (TidySurface) isEffect()    {}
func (StopSurface) isEffect()    {}
func (ListSurfaces) isEffect()   {}

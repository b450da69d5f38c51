package lease

import "time"

type (
	// ID names a lease. It is never reused.
	ID int64
	// SurfaceID identifies a browser. It is never reused.
	SurfaceID string
	// ConnID names a connection that can keep leases. 0 is none.
	ConnID int64
	// Ticket ties an event to the one Reply that answers it.
	Ticket int64
)

// Event is something that a client asked for, or that happened.
type Event interface{ apply(*Machine) }

// These events are clients' requests. Each one that has a Ticket gets exactly one Reply.
type (
	// Acquire asks for a lease.
	Acquire struct {
		Ticket Ticket
		Request
	}
	// Cancel withdraws the Acquire or Connect with that Ticket, unless it has been answered.
	Cancel struct{ Ticket Ticket }
	// Disconnect withdraws a connection's requests and releases its leases.
	Disconnect struct{ Conn ConnID }
	// Attach makes a connection one more keeper of a lease.
	Attach struct {
		Ticket Ticket
		Conn   ConnID
		Lease  ID
		Client int  // the connection's pid, if it is known
		Log    bool // the lease needs a log from now on
	}
	// Hold makes a process a keeper. The caller watches it until Unwatch or Exited.
	Hold struct {
		Ticket Ticket
		Conn   ConnID
		Lease  ID
		Holder Holder
		Runner Process // the connection's process, if Holder is a shim
		Tree   Tree    // the shim's tree, if Mark is set; the machine fills in Shims and Runner
		Gone   bool    // the process could not be opened
	}
	// Release removes a connection from a lease's keepers. If Conn is 0, it removes the TTL instead.
	Release struct {
		Ticket Ticket
		Conn   ConnID
		Lease  ID
	}
	// Renew restarts a lease's TTL, with a new length if one is given.
	Renew struct {
		Ticket Ticket
		Lease  ID
		TTL    time.Duration
	}
	// Inspect asks for a lease's record.
	Inspect struct {
		Ticket Ticket
		Lease  ID
	}
	// End takes a lease back, and is answered once it has ended.
	End struct {
		Ticket Ticket
		Lease  ID
	}
	// ClearSlot asks for the windows on a dirty desktop to be removed.
	ClearSlot struct {
		Ticket Ticket
		Slot   int
	}
	// EndSurface stops one browser or, if Surface is empty, all idle browsers that are not retained. It is answered
	// once they have stopped.
	EndSurface struct {
		Ticket  Ticket
		Surface SurfaceID
		// IfIdle leaves the named browser running if it has been leased or reserved since the client saw it.
		IfIdle bool
	}
	// Shutdown ends everything, and is answered once nothing is left.
	Shutdown struct{ Ticket Ticket }
)

// These events report what has happened. Most are the result of an Effect, and any of them may arrive late.
type (
	// Restore gives the machine the state that an earlier broker left.
	Restore struct {
		Stored
		Desktops []FoundDesktop
		// Alive lists the stored holders that are still running. The caller is now watching them.
		Alive []Process
	}
	// Tick only advances the clock, so that due deadlines fire.
	Tick struct{}
	// Exited reports the end of a held process.
	Exited struct{ Process Process }
	// Probed answers Probe.
	Probed struct {
		Lease ID
		Busy  []int
		Err   error
	}
	// Opened answers Open.
	Opened struct {
		Lease   ID
		CDPPort int
		Err     error
	}
	// DesktopPrepared answers PrepareDesktop.
	DesktopPrepared struct {
		Name  string
		Env   map[string]string
		Dirty bool
		// Starting means that programs can connect to the desktop, but that it is not ready and may yet fail.
		Starting bool
		Err      error
	}
	// DesktopChecked answers CheckDesktop.
	DesktopChecked struct {
		Name string
		Fit  bool
	}
	// DesktopStopped answers StopDesktop.
	DesktopStopped struct{ Name string }
	// DesktopEmptied answers AwaitEmpty.
	DesktopEmptied struct{ Name string }
	// DesktopCleared answers ClearDesktop.
	DesktopCleared struct {
		Name string
		Err  error
	}
	// DesktopLost reports a desktop's death.
	DesktopLost struct {
		Name string
		Err  error
	}
	// SurfaceStarted answers StartSurface. Handle is what the allocator needs to find it again.
	SurfaceStarted struct {
		Surface SurfaceID
		Handle  string
		Warning string // passed on to each holder of the browser
		Err     error
		// Interrupted means that Err was caused by a frozen or killed process, so another start may succeed.
		Interrupted bool
	}
	// SurfaceMaintained answers CheckSurface and TidySurface.
	SurfaceMaintained struct {
		Surface SurfaceID
		Err     error
	}
	// SurfaceStopped answers StopSurface. A browser that was not found counts as stopped, with no error.
	SurfaceStopped struct {
		Surface SurfaceID
		Err     error
	}
	// SurfaceDied reports a browser's death.
	SurfaceDied struct {
		Surface SurfaceID
		Err     error
		// Interrupted has the same meaning as in SurfaceStarted, because this event may arrive before that one.
		Interrupted bool
	}
	// SurfacesListed answers ListSurfaces with this broker's browsers that exist.
	SurfacesListed struct {
		Surfaces []SurfaceRecord
		Err      error
	}
)

// FoundDesktop is a desktop that outlived an earlier broker.
type FoundDesktop struct {
	Name string
	Spec Spec
}

package lease

import "time"

type (
	// ID names a lease. It is never reused.
	ID int64
	// SurfaceID names a surface. It is never reused.
	SurfaceID string
	// ConnID names a connection that can keep leases. 0 is none.
	ConnID int64
	// Ticket ties an event to the one Reply that answers it.
	Ticket int64
)

// Event is something that a client asked for, or that happened.
type Event interface{ apply(*Machine) }

// What clients ask. Each with a Ticket gets exactly one Reply.
type (
	// Acquire asks for a lease.
	Acquire struct {
		Ticket Ticket
		Request
	}
	// Cancel withdraws the Acquire with that Ticket, unless it has been answered.
	Cancel struct{ Ticket Ticket }
	// Disconnect withdraws a connection's requests and releases its leases.
	Disconnect struct{ Conn ConnID }
	// Attach makes a connection one more keeper of a lease.
	Attach struct {
		Ticket Ticket
		Conn   ConnID
		Lease  ID
		Client int // the connection's pid, if it is known
	}
	// Hold makes a process a keeper. The caller watches it until Unwatch or Exited.
	Hold struct {
		Ticket Ticket
		Conn   ConnID
		Lease  ID
		Holder Holder
		Runner Process // the connection's own, if Holder is a shim
		Gone   bool    // the process could not be opened
	}
	// Release drops a connection as a keeper, or with no Conn, the TTL.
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
	// ClearSlot asks that a dirty desktop be rid of its windows.
	ClearSlot struct {
		Ticket Ticket
		Slot   int
	}
	// EndSurface stops one surface, or with none named, the idle and unretained
	// ones. It is answered once they have stopped.
	EndSurface struct {
		Ticket  Ticket
		Surface SurfaceID
		// IfIdle spares the named one if it has been leased, or promised, since the asker saw it.
		IfIdle bool
	}
	// Shutdown ends everything, and is answered once nothing is left.
	Shutdown struct{ Ticket Ticket }
)

// What happens. Most report on an Effect, and any may come late.
type (
	// Restore is what an earlier broker left.
	Restore struct {
		Stored
		Desktops []FoundDesktop
		// Alive is those of the stored holders that still run, and are now watched.
		Alive []Process
	}
	// Tick lets time pass.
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
		Err   error
	}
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
		Err     error
	}
	// SurfaceTended answers CheckSurface and TidySurface.
	SurfaceTended struct {
		Surface SurfaceID
		Err     error
	}
	// SurfaceStopped answers StopSurface. "Not found" is no error.
	SurfaceStopped struct {
		Surface SurfaceID
		Err     error
	}
	// SurfaceDied reports a browser's death.
	SurfaceDied struct {
		Surface SurfaceID
		Err     error
	}
	// SurfacesListed answers ListSurfaces with those of ours that exist.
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

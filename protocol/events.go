package protocol

import "time"

// WatchRequest asks for events on this connection from now on.
type WatchRequest struct {
	// Own limits the events to those about this connection's leases and requests, and those about the broker itself.
	Own bool `json:"own,omitempty"`
}

// The kinds of Event.
const (
	EventWaiting  = "waiting"  // a request was queued; Message says what it waits for, and who holds that
	EventRefused  = "refused"  // a wait or a start failed; Reason is the error code
	EventGranted  = "granted"  // a lease began
	EventHeld     = "held"     // a process now holds a lease
	EventRevoked  = "revoked"  // a lease is being taken back from its holders
	EventEnded    = "ended"    // a lease is over
	EventParked   = "parked"   // an on-demand lease has lost its browser
	EventUnparked = "unparked" // an on-demand lease has taken a browser
	EventAsked    = "asked"    // a client has asked a person for help
	EventAnswered = "answered" // a request for help is over; Reason is done, declined, timeout or withdrawn
	EventDesktop  = "desktop"  // a desktop changed; State is free, dirty, lost or stopped
	EventSurface  = "surface"  // a browser changed; State is one of the Surface states, or stopped
	EventProblem  = "problem"  // something failed that no request was waiting for
	EventStopping = "stopping" // the broker is stopping, not restarting: do not start another
)

// Event reports something that happened in the broker. Unlike a reply, it has no id or ok field on the pipe.
type Event struct {
	Event   string    `json:"event"`
	Time    time.Time `json:"time"`
	User    string    `json:"user,omitempty"` // the named user whom it concerns
	Lease   int64     `json:"lease,omitempty"`
	Slot    int       `json:"slot,omitempty"`
	Surface string    `json:"surface,omitempty"`
	Profile string    `json:"profile,omitempty"`
	Tag     string    `json:"tag,omitempty"`
	State   string    `json:"state,omitempty"`
	Reason  string    `json:"reason,omitempty"`
	// Ref and Place are set in the waiting event of a request that has a Ref.
	Ref   string `json:"ref,omitempty"`
	Place int64  `json:"place,omitempty"`
	// Message describes the event for a person, on one line that is safe to print.
	Message string `json:"message"`
}

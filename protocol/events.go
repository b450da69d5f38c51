package protocol

import "time"

// WatchRequest asks for events on this connection from now on.
type WatchRequest struct {
	// Own leaves out all but this connection's leases and waits, and the broker's own events.
	Own bool `json:"own,omitempty"`
}

// The kinds of Event.
const (
	EventWaiting  = "waiting"  // a request was queued; Message says for what, and who has it
	EventRefused  = "refused"  // a wait or a start failed; Reason is the error code
	EventGranted  = "granted"  // a lease began
	EventHeld     = "held"     // a process now keeps a lease
	EventRevoked  = "revoked"  // a lease is being taken back from its keepers
	EventEnded    = "ended"    // a lease is over
	EventDesktop  = "desktop"  // a desktop changed; State is free, dirty or lost
	EventSurface  = "surface"  // a browser changed; State is one of a Surface's, or stopped
	EventProblem  = "problem"  // something failed that no request was waiting for
	EventStopping = "stopping" // the broker is stopping for good: do not start another
)

// Event is one thing that happened. On the pipe it has no id and no ok.
type Event struct {
	Event   string    `json:"event"`
	Time    time.Time `json:"time"`
	Lease   int64     `json:"lease,omitempty"`
	Slot    int       `json:"slot,omitempty"`
	Surface string    `json:"surface,omitempty"`
	Profile string    `json:"profile,omitempty"`
	Tag     string    `json:"tag,omitempty"`
	State   string    `json:"state,omitempty"`
	Reason  string    `json:"reason,omitempty"`
	// Message tells it to a person, on one line that is safe to print.
	Message string `json:"message"`
}

package wording

import "github.com/offstage-dev/offstage/protocol"

func bad(format string, args ...any) *protocol.Error {
	return protocol.Errorf(protocol.BadRequest, format, args...)
}

// These refuse a request that is malformed, or that this broker can never serve.
var (
	NeedsDesktop = bad("screen, dpi and wm need a desktop")
	BadWait      = bad("wait_ms is out of range")
	BadPlace     = bad("place must come from a waiting event")
	BadKey       = bad("a key must be UTF-8, with no U+FFFD")
	KeyReused    = bad("that key was used for a different request")
	NoKeeper     = bad("a lease needs a connection or a TTL to keep it")
	NeedsProfile = bad("a profile must be named, to copy, retain or open it")
	RetainedCopy = bad("a copy is thrown away after its lease, so it cannot be retained")

	OtherNetwork = protocol.Errorf(protocol.Unsupported, "this process is in another network namespace than the broker, "+
		"whose ports and browsers it cannot reach; share the network with the sandbox, or set OFFSTAGE_HOME to give it its own broker")
	BrowsersOnly = protocol.Errorf(protocol.Unsupported, "the kubernetes allocator lends browsers only: slots, desktops and ports belong to one machine")
	NoHolds      = protocol.Errorf(protocol.Unsupported, "with the kubernetes allocator no process can hold a lease; take it over HTTP, as offstage run --url does")
	CannotCopy   = protocol.Errorf(protocol.Unsupported, "the static allocator has one browser, and cannot copy a profile")
	FixedDPI     = protocol.Errorf(protocol.Unsupported, "dpi can be set only for the X desktops of Linux; leave it out on this system")
	NoPorts      = protocol.Errorf(protocol.NoPort, "this broker leases no ports (--ports none)")
)

// BadScreen refuses a desktop's size.
func BadScreen(screen string, maxSide int) *protocol.Error {
	return bad("screen %.40q is not WIDTHxHEIGHT or WIDTHxHEIGHTxDEPTH, with sides of 1 to %d and a depth of 8, 15, 16, 24 or 30", screen, maxSide)
}

// BadDPI refuses a desktop's resolution.
func BadDPI(dpi, least, most int) *protocol.Error {
	return bad("dpi must be from %d to %d, not %d", least, most, dpi)
}

// BadBrowserScreen refuses a browser's size.
func BadBrowserScreen(screen string, maxSide int) *protocol.Error {
	return bad("the browser's screen %.40q is not WIDTHxHEIGHT, with sides of 1 to %d", screen, maxSide)
}

// BadPorts refuses a number of ports.
func BadPorts(limit int) *protocol.Error { return bad("ports must be a count from 0 to %d", limit) }

// BadPriority refuses an unknown priority.
func BadPriority(priority protocol.Priority) *protocol.Error {
	return bad("priority %.40q is neither interactive nor background", priority)
}

// BadProfile refuses a profile's name that is not valid text.
func BadProfile(name string) *protocol.Error {
	return bad("a profile's name must be UTF-8, with no U+FFFD, and %+.40q is not", name)
}

// LongRef refuses a ref that is too long.
func LongRef(limit int) *protocol.Error { return bad("ref has at most %d bytes", limit) }

// LongKey refuses a key that is too long.
func LongKey(limit int) *protocol.Error { return bad("a key has at most %d characters", limit) }

// LongProfile refuses a profile's name that is too long.
func LongProfile(limit int) *protocol.Error {
	return bad("a profile's name has at most %d characters", limit)
}

// These end a request that was valid.
var (
	Stopping   = protocol.Errorf(protocol.Unavailable, "the broker is stopping")
	ClientGone = protocol.Errorf(protocol.Cancelled, "its client has gone")
	Withdrawn  = protocol.Errorf(protocol.Cancelled, "the request was withdrawn")
	Dismissed  = protocol.Errorf(protocol.Cancelled, "it has been released already")
)

// TooFewPorts refuses a request for more ports than are free.
func TooFewPorts(first, last, wanted int) *protocol.Error {
	return protocol.Errorf(protocol.NoPort, "too few ports of %d-%d are free (%d wanted); widen --ports", first, last, wanted)
}

// CannotProbe refuses a request whose ports could not be tested.
func CannotProbe(err error) *protocol.Error {
	return protocol.Errorf(protocol.Unavailable, "cannot test ports: %v", err)
}

// Refused announces that a request has ended without a lease.
func Refused(r Request, err *protocol.Error) string {
	return r.String() + " was not served: " + err.Message
}

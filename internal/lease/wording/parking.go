package wording

import (
	"fmt"
	"time"

	"github.com/offstage-dev/offstage/protocol"
)

// These refuse a request for a browser on demand, or a connection to one.
var (
	RetainedOnDemand = bad("a retained browser never stops, so it cannot be on demand")
	SharedOnDemand   = protocol.Errorf(protocol.Unsupported, "the static allocator cannot stop its browser, so it cannot lend it on demand")
	NoPrivateProfile = protocol.Errorf(protocol.Unsupported,
		"this allocator cannot keep a parked throwaway's data, so a browser on demand needs a profile")
	LoginLost = protocol.Errorf(protocol.StartFailed,
		"the broker was restarted, and it never stores a proxy's password, so it cannot start this lease's browser; start the command again")
)

// Parked announces that a lease has lost its browser, and will get another at its next connection.
func (l Lease) Parked(why string) string {
	return fmt.Sprintf("%s is parked, because %s; its next connection brings the browser back", l, why)
}

// Unparked announces that an on-demand lease has a browser.
func (l Lease) Unparked(b Browser) string { return fmt.Sprintf("%s has taken %s", l, b) }

// Quiet says why a browser is parked.
func Quiet(d time.Duration, wanted bool) string {
	unit := time.Second
	if d < unit {
		unit = time.Millisecond
	}
	why := fmt.Sprint("its browser has been quiet for ", d.Round(unit))
	if wanted {
		why += " and another request is waiting"
	}
	return why
}

// IsParked refuses to show a browser that is not running.
func IsParked(id int64) *protocol.Error {
	return bad("lease %d is parked, so it has no browser to show until its next connection", id)
}

// BadAwake refuses a time for which a browser is to be kept from being parked.
func BadAwake(limit time.Duration) *protocol.Error {
	return protocol.Errorf(protocol.BadRequest, "awake_ms must be from 0 to %d", limit.Milliseconds())
}

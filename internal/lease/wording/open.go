package wording

import (
	"fmt"
	"time"

	"github.com/offstage-dev/offstage/protocol"
)

// BadIdleTimeout refuses an idle timeout that is out of range or out of place.
var BadIdleTimeout = bad("an idle timeout needs an open lease, and is at most a year")

// BadName refuses a name that a lease cannot have.
func BadName(name string, limit int) *protocol.Error {
	return bad("%.80q cannot be a lease's name: a name has at most %d printable characters and no /, "+
		"does not begin with -, + or a dot, and is not all digits", name, limit)
}

// NameTaken refuses a name that another lease or request has.
func NameTaken(name string) *protocol.Error {
	return bad("the name %q is in use; choose another, or end that lease with offstage end", name)
}

// OpenOtherwise refuses to open a name again with other options.
func OpenOtherwise(name string) *protocol.Error {
	return bad("%q is already open with other options; give the same ones, or end it first with offstage end", name)
}

// NoName refuses a name that no lease has.
func NoName(name string) *protocol.Error {
	return protocol.Errorf(protocol.NoLease, "there is no lease named %.80q; offstage ps lists them", name)
}

// Untouched says why an open lease is taken back at its idle timeout.
func Untouched(timeout time.Duration) string {
	return fmt.Sprintf("nothing has touched it for %s (--idle-timeout)", timeout)
}

// These say why an open lease is taken back.
const (
	OpenerGone  = "the program that opened it has ended"
	DesktopGone = "its desktop has gone"
)

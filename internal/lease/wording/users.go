package wording

import "github.com/offstage-dev/offstage/protocol"

// These refuse what a user may not do.
var (
	TokenRemoved       = protocol.Errorf(protocol.Unauthorized, "your token has been removed; ask the broker's admin for a new one")
	AdminsOnly         = protocol.Errorf(protocol.NotYours, "only an admin may do that")
	MembersGetBrowsers = protocol.Errorf(protocol.NotYours, "a member may lease only a browser, with no desktop, slot, port or log")
)

// These say why a lease is taken back.
const (
	UserRemoved     = "its user's token was removed"
	NoLongerTrusted = "the broker was restarted without --trust-members"
)

// Unconfined refuses a member a browser that could read the broker's files.
func Unconfined(allocator string) *protocol.Error {
	return protocol.Errorf(protocol.NotYours, "the %s allocator cannot keep a member's browser away from other users' logins; "+
		"start the broker with --allocator docker or kubernetes, or with --trust-members", allocator)
}

// BadUserName refuses a name that a user cannot have.
func BadUserName(name string) *protocol.Error {
	return bad("%.80q cannot be a user's name: a name has 1 to 64 of a-z, 0-9, dot, _, @ and -, and begins with a letter or a digit", name)
}

// OwnersName refuses to add or remove the broker's own user.
func OwnersName(name string) *protocol.Error {
	return bad("%q is the name of the broker's own token, which cannot be added or removed", name)
}

// BadCap refuses a user's cap that is out of range.
func BadCap(limit int) *protocol.Error {
	return bad("a user's browsers must be from 1 to %d, or 0 for no cap", limit)
}

// UserExists refuses a second token for a user.
func UserExists(name string) *protocol.Error {
	return bad("%s already has a token; to replace it, first run: offstage token rm %[1]s", name)
}

// NoUser refuses to remove a user who does not exist.
func NoUser(name string) *protocol.Error {
	return protocol.Errorf(protocol.NoLease, "there is no user %.80q; offstage token ls lists them", name)
}

// TooManyUsers refuses a user beyond the limit.
func TooManyUsers(limit int) *protocol.Error {
	return bad("the broker already has %d named users, which is the limit", limit)
}

// TooManyLeases refuses a member's lease beyond the limit.
func TooManyLeases(limit int) *protocol.Error {
	return protocol.Errorf(protocol.QueueFull, "you already have %d leases, which is the limit for a member; release some", limit)
}

// RetainedCap refuses to retain a browser that would use up a user's cap.
func RetainedCap(browsers int) *protocol.Error {
	return protocol.Errorf(protocol.RetainedLimit, "at most %d of your %d browsers may be retained; stop one with offstage end --browser", browsers-1, browsers)
}

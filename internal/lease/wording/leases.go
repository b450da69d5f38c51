package wording

import (
	"errors"
	"fmt"
	"strings"

	"github.com/offstage-dev/offstage/protocol"
)

// Granted announces a new lease.
func (l Lease) Granted(p Parts) string { return fmt.Sprintf("%s was granted %s", l, p) }

// Restored announces a lease that an earlier broker granted.
func (l Lease) Restored(p Parts) string { return fmt.Sprintf("%s was restored with %s", l, p) }

// RestoredInPart reports that a restored lease could not get its folder or its addresses back.
func (l Lease) RestoredInPart(err error) string {
	return fmt.Sprintf("%s was restored only in part: %v", l, err)
}

// Held announces a new holder.
func (l Lease) Held(pid int) string { return fmt.Sprintf("%s is held by process %d", l, pid) }

// TakenBack announces a revocation.
func (l Lease) TakenBack(why string) string { return fmt.Sprintf("%s was taken back: %s", l, why) }

// Ended announces the end of a lease.
func (l Lease) Ended(reason string) string { return fmt.Sprintf("%s ended: %s", l, reason) }

// StraysEnded reports that the broker has ended processes that had lost their shim.
func (l Lease) StraysEnded(count int) string {
	return fmt.Sprintf("the shim of %s was killed, so the broker ended the processes that it left: %d", l, count)
}

// StillRunning says that a lease's command is delaying a shutdown.
func (l Lease) StillRunning() string { return fmt.Sprintf("the command of %s has not ended", l) }

// These say why a lease is taken back.
const (
	EndedByRequest = "it was ended by request"
	Released       = "it was released"
	BrokerStopped  = "the broker was stopped"
	StoreLost      = "the broker has lost its database, and only a connection keeps this lease"
	BrowserGone    = "its browser has gone"
)

// BrowserFailed is BrowserGone with a cause.
func BrowserFailed(cause error) string { return fmt.Sprintf("%s: %v", BrowserGone, cause) }

// CutOff tells a lease's CDP clients why they are disconnected from a browser that keeps running.
const CutOff = "the lease was taken back"

// NoDesktop refuses to show the desktop of a lease that has none.
func NoDesktop(id int64) *protocol.Error { return bad("lease %d has no desktop, only a browser", id) }

// NothingToSee refuses to show a lease that has only a slot.
func NothingToSee(id int64) *protocol.Error {
	return bad("lease %d has neither a desktop nor a browser, so there is nothing to see", id)
}

// NoLease refuses an operation on a lease that has ended for the given reason or, if there is none, that is
// not known.
func NoLease(id int64, reason string) *protocol.Error {
	if reason == "" {
		return protocol.Errorf(protocol.NoLease, "there is no lease %d", id)
	}
	return protocol.Errorf(protocol.NoLease, "lease %d has ended: %s", id, reason)
}

// NoTTL refuses an operation that needs a TTL.
func NoTTL(id int64) *protocol.Error {
	return protocol.Errorf(protocol.NotYours, "lease %d is not kept by a TTL", id)
}

// NotYours refuses an operation by a connection that does not keep the lease.
func NotYours(id int64) *protocol.Error {
	return protocol.Errorf(protocol.NotYours, "lease %d is not this connection's", id)
}

// NoProcess refuses a hold for a process that cannot be watched.
func NoProcess(pid int) *protocol.Error {
	return protocol.Errorf(protocol.NoProcess, "process %d has ended, or cannot be opened", pid)
}

// TooManyHolds refuses a hold beyond the limit.
func TooManyHolds(limit int) *protocol.Error { return bad("a lease has at most %d holds", limit) }

// Unfinished joins the things that are delaying a shutdown. It returns nil if there are none.
func Unfinished(left []string) error {
	const most = 3 // they usually all have the same cause
	if len(left) > most {
		left = append(left[:most], fmt.Sprintf("and %d more", len(left)-most))
	}
	if len(left) == 0 {
		return nil
	}
	return errors.New(strings.Join(left, "; ") + "; run `offstage stop` again to finish")
}

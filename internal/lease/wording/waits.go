package wording

import (
	"fmt"
	"strings"

	"github.com/offstage-dev/offstage/protocol"
)

// MaxNamed is how many of a resource's holders a message names.
const MaxNamed = 3

// Wait says what a request is waiting for. Its text is meant to follow "waiting for".
type Wait struct {
	// Restarted means that nothing is admitted until the last broker's waiters have asked again.
	Restarted bool
	Lacks     []Lack
	// Slots and Browsers are the broker's limits, and Profile is the profile that the request wants.
	Slots, Browsers int
	Cap             int // the cap of the request's user
	Profile         string
}

// Lack is one resource that a request cannot have yet.
type Lack struct {
	What    string  // protocol.LacksSlot, LacksBrowser, LacksCap or LacksProfile
	Holders []Lease // at most MaxNamed
	Held    int     // how many holders there are that may be named
	Others  int     // how many holders are of other users, and so are only counted
	Unavailable
}

// Unavailable counts the units of a resource that no lease holds, but that cannot be lent at the moment.
type Unavailable struct{ Dirty, Promised, StartingOrStopping, Controlled, Retained int }

func (w Wait) String() string {
	if w.Restarted {
		return "the requests that were queued before the broker restarted"
	}
	var parts []string
	for _, lack := range w.Lacks {
		parts = append(parts, strings.Join(w.describe(lack), ", "))
	}
	return strings.Join(parts, "; and for ")
}

func (w Wait) describe(l Lack) (phrases []string) {
	add := func(when bool, format string, args ...any) {
		if when {
			phrases = append(phrases, fmt.Sprintf(format, args...))
		}
	}
	isProfile := l.What == protocol.LacksProfile
	add(l.What == protocol.LacksSlot, "a slot (--max is %d)", w.Slots)
	add(l.What == protocol.LacksBrowser, "a browser (--browsers is %d)", w.Browsers)
	add(l.What == protocol.LacksCap, "one of your own browsers (your cap is %d)", w.Cap)
	add(isProfile, "profile %q", w.Profile)
	for i, holder := range l.Holders {
		add(i == 0, "held by %s", holder)
		add(i > 0, "%s", holder)
	}
	add(l.Held > MaxNamed, "%d more", l.Held-MaxNamed)
	add(l.Others > 0 && isProfile, "held by an admin")
	add(l.Others > 0 && !isProfile, "%d held by other users", l.Others)
	add(l.Retained > 0, "%d retained or taken over", l.Retained)
	add(l.Dirty > 0, "%d dirty (see offstage end --slot)", l.Dirty)
	add(l.Promised > 0 && isProfile, "promised to an earlier request")
	add(l.Promised > 0 && !isProfile, "%d promised to an earlier request", l.Promised)
	add(l.StartingOrStopping > 0 && isProfile, "its last browser is still stopping")
	add(l.StartingOrStopping > 0 && !isProfile, "%d starting or stopping", l.StartingOrStopping)
	add(l.Controlled > 0, "%d that a person has taken over", l.Controlled)
	return phrases
}

// Waiting announces that a request has been queued.
func Waiting(r Request, w Wait) string { return fmt.Sprintf("%s is waiting for %s", r, w) }

// WouldWait refuses a request that does not want to wait.
func WouldWait(w Wait) *protocol.Error {
	return protocol.Errorf(protocol.Full, "would have to wait for %s", w)
}

// WouldDeadlock refuses a request that needs what the lease around it holds.
func WouldDeadlock(w Wait, ancestor int64) *protocol.Error {
	return protocol.Errorf(protocol.Full, "would wait for ever for %s: it runs inside its own ancestor, lease %d", w, ancestor)
}

// GaveUp refuses a request that has reached its deadline.
func GaveUp(w Wait) *protocol.Error {
	return protocol.Errorf(protocol.WaitTimeout, "gave up waiting for %s", w)
}

// QueueFull refuses a request that the queue has no room for.
func QueueFull(waiters, megabytes int) *protocol.Error {
	return protocol.Errorf(protocol.QueueFull, "the queue is at its limit of %d waiters or %d MB of tags", waiters, megabytes)
}

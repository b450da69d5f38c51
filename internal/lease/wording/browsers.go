package wording

import (
	"cmp"
	"errors"
	"fmt"
	"time"

	"github.com/offstage-dev/offstage/protocol"
)

// Changed announces a browser's new state. Only a browser that is stopping or stopped has a reason.
func (b Browser) Changed(state, reason string) string {
	if reason != "" {
		state += ": " + reason
	}
	return fmt.Sprintf("%s is %s", b, state)
}

// Failed reports the failure of a browser that has no lease to tell.
func (b Browser) Failed(cause error) string { return fmt.Sprintf("browser %s failed: %v", b.ID, cause) }

// StopFailed reports a stop that will be tried again.
func (b Browser) StopFailed(delay time.Duration, err error) string {
	return fmt.Sprintf("browser %s could not be stopped, next try in %s: %v", b.ID, delay, err)
}

// NotStoppedYet answers a client that was waiting for a stop which has failed.
func (b Browser) NotStoppedYet(err error) *protocol.Error {
	return protocol.Errorf(protocol.Unavailable, "browser %s could not be stopped yet: %v", b.ID, err)
}

// StillRunning says that a browser is delaying a shutdown. The error of its last stop may be nil.
func (b Browser) StillRunning(err error) string {
	return fmt.Sprintf("%s could not be stopped: %v", b, cmp.Or(err, errors.New("its allocator has not answered")))
}

// StoppedByRequest is the cause that a browser's holder is given when an operator stops the browser.
func (b Browser) StoppedByRequest() error {
	return fmt.Errorf("browser %s was stopped by request", b.ID)
}

// ErrNotListed is the cause that a browser's holder is given when the browser has vanished.
var ErrNotListed = errors.New("its allocator no longer has it")

// ErrStartTimeout is wrapped by StartTimeout's error.
var ErrStartTimeout = errors.New("--start-timeout")

// StartTimeout is the cause of a start that took too long.
func StartTimeout(limit time.Duration) error {
	return fmt.Errorf("the browser did not start within %s (%w)", limit, ErrStartTimeout)
}

// NotListed reports that the allocator could not list its browsers.
func NotListed(err error) string { return fmt.Sprintf("the browsers could not be listed: %v", err) }

// NoBrowser refuses an operation on a browser that does not exist.
func NoBrowser(id string) *protocol.Error {
	return protocol.Errorf(protocol.NoLease, "there is no browser %.40q", id)
}

// NoIdleBrowser refuses an operation on a browser that is not idle.
func NoIdleBrowser(id string) *protocol.Error {
	return protocol.Errorf(protocol.NoLease, "there is no idle browser %.40q", id)
}

// RetainedAs refuses a request that a retained browser does not fit. The description is as in "a headed browser".
func (b Browser) RetainedAs(description string) *protocol.Error {
	return protocol.Errorf(protocol.ProfileMode, "profile %q is retained in %s; stop that first with: offstage end --browser %s", b.Profile, description, b.ID)
}

// RetainedLimit refuses to retain one browser too many.
func RetainedLimit(browsers int) *protocol.Error {
	return protocol.Errorf(protocol.RetainedLimit, "at most %d of the %d browsers may be retained; raise --browsers, or stop one with offstage end --browser",
		browsers-1, browsers)
}

// CannotTakeOver refuses a new broker whose allocator is not the one that started the browser.
func (b Browser) CannotTakeOver(startedWith, next string) *protocol.Error {
	return protocol.Errorf(protocol.Unsupported, "browser %s was started with `%s`, and a broker with `%s` cannot take it over; "+
		"run `offstage stop` first, then start the new one", b.ID, startedWith, next)
}

// Stranded refuses to lend browsers while one of another allocator may still be running.
func (b Browser) Stranded(startedWith string) *protocol.Error {
	return protocol.Errorf(protocol.Unavailable, "browser %[1]s was started with other settings, and may still be running; "+
		"stop it with `offstaged restart %[2]s` and `offstage stop`, or if it has gone for good, forget it with `offstage end --browser %[1]s`", b.ID, startedWith)
}

// Forgotten reports that the broker no longer tracks a browser of another allocator.
func (b Browser) Forgotten(startedWith string) string {
	return fmt.Sprintf("browser %s was started with `%s`, and is forgotten without a stop", b.ID, startedWith)
}

// Package frozen decides when an unresponsive broker counts as frozen, and kills a frozen broker.
package frozen

import (
	"errors"
	"fmt"
	"time"

	"github.com/offstage-dev/offstage/internal/system/proc"
)

const (
	// PingInterval is how long a client that is waiting for a reply tolerates silence before it sends a ping.
	PingInterval = 2 * time.Second
	// Timeout is how long a broker may be silent if its process is suspended, or cannot be inspected.
	Timeout = 6 * time.Second
	// RunningTimeout is how long a broker may be silent if its process runs, as when it is starting or overloaded.
	RunningTimeout = time.Minute
)

// Err matches any *Error under errors.Is.
var Err = errors.New("the broker does not answer") //nolint:errname // it reads as frozen.Err

// Broker describes the broker at the other end of a connection.
type Broker struct {
	Where string // its pipe or URL
	// PID is the broker's pid as this system reports it, or 0 if it is in another PID namespace or on another machine.
	PID int
	// OwnPID is the pid that the broker reported in its hello reply, or 0 before that reply.
	OwnPID int
	// Helper is the pid of the local process through which a broker on another machine is reached, or 0.
	Helper int
	// Quiet marks an older broker, which sends no heartbeats during a slow op. Silence alone does not show
	// that such a broker is frozen.
	Quiet bool
}

// Check returns an *Error if a silence of this length means that the broker is frozen. The caller must be
// sure that the pid has not been reused, which is true while the connection is open.
func (b Broker) Check(silence time.Duration) error {
	if silence < Timeout {
		return nil
	}
	e := &Error{broker: b, silence: silence}
	if e.helperSuspended = b.Helper != 0 && proc.Suspended(b.Helper); e.helperSuspended {
		return e
	}
	p, err := proc.Open(b.PID)
	if err == nil {
		defer p.Close()
		e.process, e.suspended = p.ID(), proc.Suspended(b.PID)
	}
	if e.suspended || !b.Quiet && (err != nil || silence >= RunningTimeout) {
		return e
	}
	return nil
}

// Error reports a broker that does not answer.
type Error struct {
	broker    Broker
	process   proc.ID // zero if it cannot be inspected
	suspended bool
	silence   time.Duration
	// helperSuspended means that the silence shows nothing about the broker itself.
	helperSuspended bool
}

func (e *Error) Error() string {
	b := e.broker
	silent := fmt.Sprintf("has not answered for %.0f s", e.silence.Seconds())
	switch {
	case e.helperSuspended:
		return fmt.Sprintf("the local offstaged (pid %d) that talks to %s %s, because its process is suspended; try again", b.Helper, b.Where, silent)
	case e.suspended:
		return fmt.Sprintf("the broker at %s (pid %d) %s, and its process is suspended; resume it, or end it with: offstage stop --force", b.Where, b.PID, silent)
	case e.process.PID != 0:
		return fmt.Sprintf("the broker at %s (pid %d) %s; its log may say why, and you can end it with: offstage stop --force", b.Where, b.PID, silent)
	case b.OwnPID != 0:
		return fmt.Sprintf("the broker at %s (pid %d where it runs) %s; if it is frozen, run this where it runs: offstage stop --force", b.Where, b.OwnPID, silent)
	}
	return fmt.Sprintf("the broker at %s %s, and its pid cannot be seen from here; if it is frozen, run this where it runs: offstage stop --force", b.Where, silent)
}

// Is makes errors.Is match Err.
func (e *Error) Is(target error) bool { return target == Err }

// Kill ends the broker's process, waits until it has gone, and returns its pid.
func (e *Error) Kill() (pid int, err error) {
	pid = e.process.PID
	if pid == 0 {
		return 0, e
	}
	p, err := proc.Reopen(e.process)
	if errors.Is(err, proc.ErrGone) {
		return pid, nil
	} else if err != nil {
		return pid, err
	}
	defer p.Close()
	// Any program can listen at the path that --pipe names, so check that this one is a broker before killing it.
	if !isBroker(p) && !p.Exited() {
		return pid, fmt.Errorf("process %d listens at %s and does not answer, but it is not a broker, so it was left alone; check --pipe", pid, e.broker.Where)
	}
	if err := kill(p); err != nil && !p.Exited() {
		return pid, fmt.Errorf("cannot end the broker (pid %d): %w", pid, err)
	}
	defer time.AfterFunc(Timeout, func() { _ = p.Close() }).Stop()
	if p.Wait() != nil {
		return pid, fmt.Errorf("the broker (pid %d) was killed but has not ended; it may be in a frozen cgroup, or stuck on a disk", pid)
	}
	return pid, nil
}

//go:build unix

package run

import (
	"os"
	"sync"
	"sync/atomic"
	"syscall"
	"time"

	"github.com/offstage-dev/offstage/internal/system/proc"
)

// jobControl makes Ctrl-Z, fg and signals work on an attached command. The shell watches run rather than the
// command, so the shim stops and continues run whenever the command stops and continues.
type jobControl struct {
	tree    *proc.Tree
	run     *proc.Process // the shim's parent
	stopped atomic.Bool   // the command is stopped, as by Ctrl-Z
	overdue atomic.Bool   // the command's timeout has passed
	holds   bool          // run holds an overdue command, and then handles Ctrl-Z itself

	mu             sync.Mutex // held while stopped is changed and run is signalled
	cancelContinue func()     // cancels the SIGCONT that run would get if this shim exited
}

// newJobControl returns the job control for a command that has the given timeout, or none if it is 0. The holds
// parameter says whether the command is held if it fails.
func newJobControl(tree *proc.Tree, timeout time.Duration, holds bool) (*jobControl, error) {
	run, err := proc.Open(os.Getppid())
	if err != nil {
		return nil, err
	}
	j := &jobControl{tree: tree, run: run, holds: holds, cancelContinue: func() {}}
	if timeout > 0 {
		// Run enforces the timeout, which it cannot do while it is stopped.
		time.AfterFunc(timeout, func() { j.overdue.Store(true); j.mirror(false) })
		proc.ContinueAfter(timeout)
	}
	return j, nil
}

// mirror stops or continues run, to match the command. Once the timeout has passed, run is no longer stopped.
func (j *jobControl) mirror(stopped bool) {
	j.mu.Lock()
	defer j.mu.Unlock()
	if stopped && j.holds && j.overdue.Load() {
		return
	}
	j.cancelContinue()
	j.cancelContinue = func() {}
	if j.stopped.Store(stopped && !j.overdue.Load()); j.stopped.Load() {
		j.cancelContinue = proc.ContinueOnExit(j.run.ID().PID) // otherwise run would stay stopped if this shim were killed
		_ = j.run.Signal(syscall.SIGSTOP)
	} else {
		_ = j.run.Signal(syscall.SIGCONT)
	}
}

// finish continues run if the command was ended while it was stopped.
func (j *jobControl) finish() {
	if j.stopped.Load() {
		j.mirror(false)
	}
}

// relay sends the command a signal that run received, unless the command has received it too as a member of run's
// process group.
func (j *jobControl) relay(command *proc.Child, m controlMsg, runGroup int) {
	sig := syscall.Signal(m.Signal)
	group, _ := syscall.Getpgid(command.PID)
	alreadyReceived := m.Group && group == runGroup
	if !alreadyReceived && (sig != syscall.SIGCONT || j.onlyRunContinued()) {
		j.tree.Signal(command, sig)
	}
}

// onlyRunContinued reports whether run has been continued while the command is still stopped, so that the
// SIGCONT must be forwarded. It returns false for the SIGCONT that this shim itself sent to run, and for one
// that has been followed by another stop.
func (j *jobControl) onlyRunContinued() bool {
	if j.stopped.Load() {
		time.Sleep(100 * time.Millisecond) // j.stopped may be stale, from a stop before the last fg
	}
	j.mu.Lock()
	defer j.mu.Unlock()
	return j.stopped.Load() && !proc.Stopping(os.Getppid())
}

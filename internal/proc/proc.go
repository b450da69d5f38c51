// Package proc watches processes by handle, and owns the trees that we start.
package proc

import (
	"errors"
	"os"
	"os/exec"
	"slices"
)

// ErrGone means that a process has ended, or never was.
var ErrGone = errors.New("the process has ended")

// ID identifies a process for good: a reused pid does not match.
type ID struct {
	Boot  string `json:"boot"`
	PID   int    `json:"pid"`
	Start uint64 `json:"start"`
}

// Process is a handle on one process. It is safe for concurrent use.
type Process struct {
	id     ID
	handle handle
}

// Open returns a handle on the running process with that pid, or ErrGone.
func Open(pid int) (*Process, error) {
	if pid <= 0 {
		return nil, ErrGone
	}
	return open(pid)
}

// Reopen is Open for the very process that id names.
func Reopen(id ID) (*Process, error) {
	p, err := Open(id.PID)
	if err == nil && p.id != id {
		_ = p.Close()
		return nil, ErrGone
	}
	return p, err
}

// ID identifies the process.
func (p *Process) ID() ID { return p.id }

// Wait blocks until the process has ended. It returns an error if Close comes first.
func (p *Process) Wait() error { return p.handle.wait() }

// Exited says whether the process has ended.
func (p *Process) Exited() bool { return p.handle.exited() }

// Close releases the handle, and leaves the process alone.
func (p *Process) Close() error { return p.handle.close() }

// Ancestors lists the processes above pid, nearest first.
func Ancestors(pid int) (above []int) {
	for pid = parent(pid); pid > 0 && !slices.Contains(above, pid); pid = parent(pid) {
		above = append(above, pid)
	}
	return above
}

// StartDetached starts cmd out of the caller's reach: with no terminal or group
// of the caller's, and none of its files but those that cmd names.
func StartDetached(cmd *exec.Cmd) error { return startDetached(cmd) }

// StartDaemon starts this program again, detached, to serve others than the caller.
// So it is not left on the caller's desktop either, which may be a leased one.
func StartDaemon(args, env []string, stderr *os.File) (*os.Process, error) {
	return startDaemon(&exec.Cmd{Path: Self(), Args: args, Env: env}, stderr)
}

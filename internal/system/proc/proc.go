// Package proc watches processes through handles, and manages the process trees that offstage starts.
package proc

import (
	"errors"
	"os"
	"os/exec"
	"slices"
)

// ErrGone means that a process has ended or never existed.
var ErrGone = errors.New("the process has ended")

// ErrHidden means that a process is outside our pid namespace.
var ErrHidden = errors.New("the process is outside this pid namespace")

// ID identifies a process uniquely. A later process that reuses the pid has a different ID.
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

// Reopen returns a handle on the process that id identifies. It returns ErrGone if that process has ended, even
// if its pid has been reused.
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

// Wait blocks until the process has ended. It returns an error if Close is called first.
func (p *Process) Wait() error { return p.handle.wait() }

// Exited reports whether the process has ended.
func (p *Process) Exited() bool { return p.handle.exited() }

// Close releases the handle. It does not affect the process.
func (p *Process) Close() error { return p.handle.close() }

// Ancestors returns the pids of a process's ancestors, starting with its parent.
func Ancestors(pid int) (ancestors []int) {
	for pid = parent(pid); pid > 0 && !slices.Contains(ancestors, pid); pid = parent(pid) {
		ancestors = append(ancestors, pid)
	}
	return ancestors
}

// StartDetached starts cmd detached from the caller. The new process does not share the caller's terminal or
// process group, and inherits only the files that cmd names.
func StartDetached(cmd *exec.Cmd) error { return startDetached(cmd) }

// StartDaemon starts this program again as a detached process. Because the daemon serves other clients too, it
// does not stay on the caller's Windows desktop, which may belong to a lease.
func StartDaemon(args, env []string, stderr *os.File) (*os.Process, error) {
	return startDaemon(&exec.Cmd{Path: Self(), Args: args, Env: env}, stderr)
}

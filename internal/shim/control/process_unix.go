//go:build unix

package control

import (
	"context"
	"fmt"
	"net"
	"path/filepath"
	"slices"
	"syscall"
	"time"

	"github.com/offstage-dev/offstage/internal/shim"
	"github.com/offstage-dev/offstage/internal/system/proc"
)

// processOf finds a shim's process by looking for dir in command lines. The socket's peer credentials cannot be
// used, because they identify the broker that created the socket.
func processOf(dir string, _ net.Conn) (proc.ID, error) {
	for _, pid := range allProcesses() {
		if !isShimOf(pid, dir) {
			continue
		}
		// A child has the shim's command line between its fork and its exec.
		if above := proc.Ancestors(pid); len(above) > 0 && isShimOf(above[0], dir) {
			continue
		}
		if p, err := proc.Open(pid); err == nil {
			return p.ID(), p.Close()
		}
	}
	return proc.ID{}, fmt.Errorf("the shim in %s does not answer, and its process cannot be found", dir)
}

// isShimOf reports whether pid is the shim whose folder is dir. It compares only the folder's random name,
// because the runtime folder may have moved.
func isShimOf(pid int, dir string) bool {
	_, args, ok := shim.Parse(proc.Args(pid))
	return ok && len(args) == 1 && filepath.Base(args[0]) == filepath.Base(dir)
}

func frozen(shimPID int) error {
	for _, pid := range withChildren(shimPID) {
		if name, is := stopped(pid); is {
			return fmt.Errorf("process %d (%s) is %w", pid, name, ErrFrozen)
		}
	}
	return nil
}

func continueFamily(id proc.ID) {
	if proc.Birth(id.PID) != id.Start {
		return
	}
	for _, pid := range slices.Backward(withChildren(id.PID)) {
		if _, is := stopped(pid); is {
			signalPID(pid, syscall.SIGCONT)
		}
	}
}

// continueOrphans resumes the frozen children of a killed shim, so that they can react to its death. They are
// still in the shim's process group.
func continueOrphans(shimPID int) {
	if !signalPID(shimPID) { // if a process has this pid, the pid has been reused
		_ = syscall.Kill(-shimPID, syscall.SIGCONT)
	}
}

// signalPID sends signals to a process, and reports whether it was running.
func signalPID(pid int, signals ...syscall.Signal) bool {
	p, err := proc.Open(pid)
	if err != nil {
		return false
	}
	defer p.Close()
	for _, sig := range signals {
		_ = p.Signal(sig)
	}
	return true
}

// killTree ends an unresponsive shim and its descendants. The shim is killed last, because its descendants can
// be found only while it is alive.
func killTree(ctx context.Context, id proc.ID) {
	root, err := proc.Reopen(id)
	if err != nil {
		return
	}
	defer root.Close()
	_ = root.Signal(syscall.SIGSTOP) // so that it starts nothing more
	signalTree := func(signals ...syscall.Signal) (left bool) {
		for _, pid := range allProcesses() {
			if slices.Contains(proc.Ancestors(pid), id.PID) && !root.Exited() {
				left = signalPID(pid, signals...) || left
			}
		}
		return left
	}
	// An X server removes its socket and its lock file only if it is asked to end.
	deadline := time.Now().Add(proc.Grace)
	for left := signalTree(syscall.SIGTERM, syscall.SIGCONT); left && ctx.Err() == nil; {
		Pause(ctx, 100*time.Millisecond)
		if time.Now().Before(deadline) {
			left = signalTree()
		} else {
			left = signalTree(syscall.SIGKILL)
		}
	}
	_ = root.Signal(syscall.SIGKILL)
}

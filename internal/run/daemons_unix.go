//go:build unix

package run

import (
	"io"
	"os"
	"slices"
	"time"

	"golang.org/x/sys/unix"

	"github.com/offstage-dev/offstage/internal/system/proc"
)

// daemonCheckInterval is how often a detached command's shim checks whether only daemons are left. It has to
// poll, because there is no notification when a process starts a new session.
const daemonCheckInterval = 500 * time.Millisecond

func ownSession() int {
	session, _ := unix.Getsid(0)
	return session
}

// exemptKept returns a proc.Exempt for the processes that --keep-daemons leaves running after an attached command,
// which started in session.
//
// If the command exited by itself, every process except its X server is kept, as it would be under a shell.
// Trying to identify the daemons would miss one that has only just started. If the command was ended or killed,
// only its daemons are kept.
func (o *owner) exemptKept(command *proc.Child, session int, ended bool) proc.Exempt {
	if ended || command.Signaled() {
		return o.exemptDaemons(command, session)
	}
	return func(pid int) bool { return pid != o.server }
}

// exemptDaemons returns a proc.Exempt that matches the current daemons as well as o.exempt. A daemon is a process
// that has lost its parent and left the command's session. A browser that a test runner started in a new session
// is not one, because it still has its parent.
func (o *owner) exemptDaemons(command *proc.Child, session int) proc.Exempt {
	daemons := slices.DeleteFunc(o.tree.Roots(o.exempt), func(pid int) bool {
		own, err := unix.Getsid(pid)
		return err != nil || own == session || own == command.PID
	})
	return func(pid int) bool { return slices.Contains(daemons, pid) || o.exempt(pid) }
}

// awaitOnlyDaemons blocks until a detached command has exited, and every process that it left is a daemon.
func (o *owner) awaitOnlyDaemons(command *proc.Child) {
	command.Wait()
	for !o.tree.Empty(o.exemptDaemons(command, ownSession())) {
		time.Sleep(daemonCheckInterval)
	}
}

// continueLog is the log shim's main function. It copies the output of kept daemons to a log, until the last of
// them closes the pipe.
func continueLog(args []string) int {
	if len(args) != 1 {
		return StatusFailed
	}
	log := &rotatingFile{path: args[0]}
	_ = log.open() // the daemons need a reader even if the log cannot be written
	_, _ = io.Copy(log, os.Stdin)
	return 0
}

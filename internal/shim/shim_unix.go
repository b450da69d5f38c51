//go:build unix

package shim

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"syscall"

	"golang.org/x/sys/unix"

	"github.com/offstage-dev/offstage/internal/system/proc"
)

func is(p *proc.Process) bool {
	role, _, _ := Parse(proc.Args(p.ID().PID))
	return role == RunRole || role == GuardRole
}

func end(p *proc.Process) error {
	return errors.Join(p.Signal(syscall.SIGTERM), p.Signal(syscall.SIGCONT))
}

// ExemptBroker returns a proc.Exempt that matches our own broker and its shims. A nested run may have restarted
// them, which puts them in the outer command's tree although other clients rely on them. It also matches the
// proxy for a remote broker, which exits by itself once it has released its lease.
func ExemptBroker(pipe, runtime string) proc.Exempt {
	return func(pid int) bool {
		line := proc.Args(pid)
		if role, args, ok := Parse(line); ok {
			return role == RemoteRole || len(args) == 1 && strings.HasPrefix(args[0], runtime+"/")
		}
		return len(line) > 1 && line[1] == "--serve" && slices.Contains(line, pipe)
	}
}

// TreeOf describes the tree of the shim p, which runner started and which has not yet started its command. The
// folder parameter is the lease's folder.
func TreeOf(p *proc.Process, runner proc.ID, folder string) Tree {
	pid := p.ID().PID
	session, _ := unix.Getsid(pid)
	if _, args, _ := Parse(proc.Args(pid)); len(args) > 3 && strings.HasPrefix(args[3], proc.MarkPrefix) {
		return Tree{Mark: args[3], Session: session, KeepDaemons: slices.Contains(args[4:], KeepDaemonsArg)}
	}
	if leader, _, _ := Parse(proc.Args(session)); leader == GuardRole && !slices.Contains(proc.Ancestors(runner.PID), session) {
		runner = proc.ID{}
	}
	return OlderTree(runner, session, folder)
}

// OlderTree describes a tree that an older offstage started, whose shims do not have their mark among their
// arguments. For a detached tree, runner is the zero ID.
func OlderTree(runner proc.ID, session int, folder string) Tree {
	if runner.PID == 0 {
		return Tree{Mark: folderMark + folder, Session: session}
	}
	return Tree{Mark: fmt.Sprintf("%s%d=%d", proc.MarkPrefix, runner.PID, runner.Start), Session: session}
}

// ExemptBrokerOf returns ExemptBroker for the broker that is named in the arguments of the running shim p.
func ExemptBrokerOf(p *proc.Process) proc.Exempt {
	if _, args, _ := Parse(proc.Args(p.ID().PID)); len(args) >= 3 {
		return ExemptBroker(args[1], args[2])
	}
	return nil
}

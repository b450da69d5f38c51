//go:build unix

package shim

import (
	"errors"
	"syscall"

	"github.com/offstage-dev/offstage/internal/proc"
)

func is(p *proc.Process) bool {
	role, _, _ := Parse(proc.Args(p.ID().PID))
	return role == RunRole || role == GuardRole
}

func end(p *proc.Process) error {
	return errors.Join(p.Signal(syscall.SIGTERM), p.Signal(syscall.SIGCONT))
}

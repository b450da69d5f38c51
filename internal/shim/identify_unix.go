//go:build unix

package shim

import (
	"fmt"
	"slices"

	"github.com/offstage-dev/offstage/internal/system/proc"
)

// IsRunShimOf reports whether a process is the shim of a command whose broker listens at pipe.
func IsRunShimOf(pid int, pipe string) bool {
	role, args, _ := Parse(proc.Args(pid))
	return role == RunRole && slices.Contains(args, pipe)
}

// IsRunnerOf reports whether parent is the offstage run that started a shim, rather than a process that has adopted it.
func IsRunnerOf(parent proc.ID, shimPID int) bool {
	return proc.Lookup(proc.EnvironOf(shimPID), fmt.Sprint(proc.MarkPrefix, parent.PID)) == fmt.Sprint(parent.Start)
}

// IsGuard reports whether a process is the guard of a detached command's shim.
func IsGuard(pid int) bool {
	role, _, _ := Parse(proc.Args(pid))
	return role == GuardRole
}

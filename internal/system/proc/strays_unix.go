//go:build unix

package proc

import (
	"context"
	"errors"
	"path/filepath"
	"slices"
	"syscall"
	"time"
)

// End sends SIGTERM to the strays, and kills those that remain after Grace. It waits until they have exited or
// ctx ends, and returns how many it found.
func (s Strays) End(ctx context.Context) int {
	known := map[ID]bool{} // a process without the mark stays a stray after its marked parent has gone
	deadline := time.Now().Add(Grace)
	// One scan of the process table can miss a process that forks and exits, so stop only after two empty scans.
	for empty, pause := 0, time.Millisecond; empty < 2 && ctx.Err() == nil; {
		table, err := readTable()
		left := s.find(table, known)
		if err == nil && len(left) == 0 {
			empty++
			continue
		}
		overdue, reached := time.Now().After(deadline), err != nil
		for _, e := range left {
			if overdue {
				reached = !errors.Is(signal(e.ID, syscall.SIGKILL), syscall.EPERM) || reached
			} else if !known[e.ID] {
				_ = signal(e.ID, syscall.SIGTERM, syscall.SIGCONT)
			}
			known[e.ID] = true
		}
		if overdue && !reached {
			break // the rest belong to another user, as after sudo
		}
		time.Sleep(pause)
		empty, pause = 0, min(2*pause, 100*time.Millisecond)
	}
	return len(known)
}

func (s Strays) find(table []entry, known map[ID]bool) []entry {
	found := withDescendants(table, func(e entry) bool {
		if e.Boot != s.Since.Boot || e.Start < s.Since.Start {
			return false
		}
		inSession := e.session == s.Session
		if known[e.ID] || s.OwnSession && inSession {
			return true
		}
		return hasVariable(e.PID, s.Mark) && (!s.SharedMark || inSession || isInit(e.parent))
	}, s.Exempt)
	if s.KeepDaemons {
		daemons := withDescendants(found, func(e entry) bool {
			orphan := !slices.ContainsFunc(found, func(other entry) bool { return other.PID == e.parent })
			return orphan && e.session != s.Session && !known[e.ID]
		}, nil)
		found = slices.DeleteFunc(found, func(e entry) bool { return slices.Contains(daemons, e) })
	}
	return slices.DeleteFunc(found, func(e entry) bool { return hasEnded(e.ID) })
}

// isInit reports whether a process is one that adopts orphans: init, or a user's systemd.
func isInit(pid int) bool {
	args := Args(pid)
	return pid == 1 || len(args) > 0 && filepath.Base(args[0]) == "systemd"
}

//go:build linux

package main

import (
	"os/exec"
	"time"

	"github.com/offstage-dev/offstage/protocol"
)

func init() { register("handover", handover) }

// handover measures how long the only slot takes to pass from a killed holder to a waiter. It compares that with the
// lower bound: how long the kernel takes to tell a parent that its child was killed.
func handover(l *lab) []figure {
	const rounds = 101
	l.run("offstaged", "start", "--max", "1")
	c := l.connect()
	request := protocol.LeaseRequest{Desktop: new(false), Wait: true}
	grant, err := c.Lease(l.ctx, request)
	check(err)

	var ours, floor []time.Duration
	for range rounds {
		holder := l.sleeper()
		check(c.Hold(l.ctx, protocol.HoldRequest{Lease: grant.Lease, PID: holder.Process.Pid}))
		check(c.Release(l.ctx, grant.Lease))
		served := make(chan time.Time, 1)
		go func() {
			grant, err = c.Lease(l.ctx, request)
			served <- time.Now()
		}()
		l.await(c, func(s protocol.Status) bool { return s.Waiting == 1 })
		killed := l.kill(holder)
		ours = append(ours, (<-served).Sub(killed))
		check(err)

		child := l.sleeper()
		killed = l.kill(child)
		_ = child.Wait()
		floor = append(floor, time.Since(killed))
	}
	return []figure{{
		what:   "a holder's death to its waiter's reply (median)",
		ours:   ms(median(ours)),
		peer:   ms(median(floor)) + ", a parent's wait()",
		target: "under 5 ms (tbbroker: up to 250)",
		met:    median(ours) < 5*time.Millisecond,
	}}
}

func (l *lab) sleeper() *exec.Cmd {
	cmd := l.command("sleep", "600")
	check(cmd.Start())
	l.cleanup(func() { _, _ = cmd.Process.Kill(), cmd.Wait() })
	return cmd
}

func (l *lab) kill(cmd *exec.Cmd) time.Time {
	l.sleep(5 * time.Millisecond) // let all the processes become idle, as they would be in real use
	now := time.Now()
	check(cmd.Process.Kill())
	return now
}

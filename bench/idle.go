//go:build linux

package main

import (
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strconv"
	"time"

	"github.com/offstage-dev/offstage/internal/proc"
	"github.com/offstage-dev/offstage/protocol"
)

func init() { register("idle", idle) }

// idle watches a broker that has done some work and now has a lease, a holder
// and a waiter to look after. Its peer is the X server of that lease.
func idle(l *lab) []figure {
	const watch, moment = 20 * time.Second, 50 * time.Millisecond
	l.run("offstaged", "start", "--max", "1")
	for range 20 {
		l.run("offstage", "run", "--port", "PORT", "--", "xprop", "-root")
	}
	c := l.connect()
	grant, err := c.Lease(l.ctx, protocol.LeaseRequest{Wait: true})
	check(err)
	check(c.Hold(l.ctx, protocol.HoldRequest{Lease: grant.Lease, PID: os.Getpid()}))
	go func() { _, _ = c.Lease(l.ctx, protocol.LeaseRequest{Wait: true}) }()
	l.await(c, func(s protocol.Status) bool { return s.Waiting == 1 })

	broker := c.Hello().PID
	var server int
	lock, err := os.ReadFile(fmt.Sprintf("/tmp/.X%s-lock", grant.Env["DISPLAY"][1:]))
	check(err)
	_, err = fmt.Sscan(string(lock), &server)
	check(err)
	shim := proc.Ancestors(server)[0]

	// One timer costs Go's runtime dozens of switches in a burst, so count the moments that have any.
	l.rest(3 * time.Second)
	woke, before := map[int]int{}, map[int]int{broker: switches(broker), shim: switches(shim), server: switches(server)}
	for range watch / moment {
		l.rest(moment)
		for pid, n := range before {
			if before[pid] = switches(pid); before[pid] != n {
				woke[pid]++
			}
		}
	}

	mb := func(pid int) string { return fmt.Sprintf("%.1f MB", resident(pid)) }
	return []figure{
		{what: "the broker's resident memory", ours: mb(broker), peer: mb(server) + ", Xvfb", target: "under 30 MB", met: resident(broker) < 30},
		{what: "a desktop's shim's resident memory", ours: mb(shim), peer: mb(server) + ", Xvfb"},
		{
			what: fmt.Sprint("wake-ups of both in ", watch), ours: fmt.Sprint(woke[broker] + woke[shim]), peer: fmt.Sprint(woke[server], ", Xvfb"),
			target: "no polling: under 4", met: woke[broker]+woke[shim] < 4,
		},
	}
}

// resident is in MB.
func resident(pid int) float64 {
	return float64(sumOf("VmRSS", fmt.Sprintf("/proc/%d/status", pid))) / 1024
}

// switches counts the times that any thread of a process has gone to sleep.
func switches(pid int) int {
	return sumOf("voluntary_ctxt_switches", fmt.Sprintf("/proc/%d/task/*/status", pid))
}

func sumOf(field, glob string) (sum int) {
	files, _ := filepath.Glob(glob)
	if len(files) == 0 {
		check(fmt.Errorf("there is no %s", glob))
	}
	for _, file := range files {
		status, err := os.ReadFile(file)
		check(err)
		match := regexp.MustCompile(`(?m)^` + field + `:\s*(\d+)`).FindSubmatch(status)
		if match == nil {
			check(fmt.Errorf("%s has no %s", file, field))
		}
		n, _ := strconv.Atoi(string(match[1]))
		sum += n
	}
	return sum
}

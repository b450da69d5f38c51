//go:build linux

package main

import (
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strconv"
	"time"

	"github.com/offstage-dev/offstage/internal/shim"
	"github.com/offstage-dev/offstage/internal/system/ipc"
	"github.com/offstage-dev/offstage/internal/system/proc"
	"github.com/offstage-dev/offstage/protocol"
)

func init() {
	register("idle", idle)
	register("shims", shimMemory)
}

// idle measures the memory and wake-ups of an idle broker that has done some work, and now has a lease, a holder and a
// waiter. It compares them with those of the lease's X server.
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
	// The waiter has a bare connection, because our clients ping the broker while they wait, and each ping wakes it.
	status, err := c.Status(l.ctx)
	check(err)
	waiter, err := ipc.Dial(l.ctx, status.Broker.Pipe)
	check(err)
	defer waiter.Close()
	_, err = fmt.Fprintln(waiter, `{"op":"lease","wait":true}`)
	check(err)
	l.await(c, func(s protocol.Status) bool { return s.Waiting == 1 })

	broker := c.Hello().PID
	var server int
	lock, err := os.ReadFile(fmt.Sprintf("/tmp/.X%s-lock", grant.Env["DISPLAY"][1:]))
	check(err)
	_, err = fmt.Sscan(string(lock), &server)
	check(err)
	parent := proc.Ancestors(server)[0]

	// A single timer causes a burst of dozens of context switches in Go's runtime, so count the intervals that have any
	// switches rather than the switches themselves.
	l.sleep(3 * time.Second)
	woke, before := map[int]int{}, map[int]int{broker: switches(broker), parent: switches(parent), server: switches(server)}
	for range watch / moment {
		l.sleep(moment)
		for pid, n := range before {
			if before[pid] = switches(pid); before[pid] != n {
				woke[pid]++
			}
		}
	}

	mb := func(pid int) string { return fmt.Sprintf("%.1f MB", resident(pid)) }
	return []figure{
		{what: "the broker's resident memory", ours: mb(broker), peer: mb(server) + ", Xvfb", target: "under 30 MB", met: resident(broker) < 30},
		{what: "a desktop's shim's resident memory", ours: mb(parent), peer: mb(server) + ", Xvfb"},
		{
			what: fmt.Sprint("wake-ups of both in ", watch), ours: fmt.Sprint(woke[broker] + woke[parent]), peer: fmt.Sprint(woke[server], ", Xvfb"),
			target: "no polling: under 4", met: woke[broker]+woke[parent] < 4,
		},
	}
}

// shimMemory measures the proportional set size (PSS) of a desktop's shim and a browser's shim, each of which has served
// several leases. PSS divides each shared page among the processes that map it. The shims share their program's pages
// only with each other, so the figure depends on how many there are. Here there are three, as for one headed browser and
// one desktop with no spares, and each further shim would add little more than its private memory.
func shimMemory(l *lab) []figure {
	l.run("offstaged", "start", "--max", "1", "--spares", "0")
	for range 20 {
		l.run("offstage", "run", "--", "xprop", "-root")
	}
	for range 3 {
		l.run("offstage", "run", "--profile", "bench", "--", "true")
	}
	broker := l.connect().Hello().PID
	l.sleep(3 * time.Second)

	largest := map[string][2]float64{}
	for _, pid := range proc.Owned() {
		role, _, ok := shim.Parse(proc.Args(pid))
		if above := proc.Ancestors(pid); !ok || len(above) == 0 || above[0] != broker {
			continue
		}
		mb := func(field string) float64 {
			return float64(sumOf(field, fmt.Sprintf("/proc/%d/smaps_rollup", pid))) / 1024
		}
		if pss := mb("Pss"); pss > largest[role][0] {
			largest[role] = [2]float64{pss, mb("Pss_Anon")}
		}
	}
	var figures []figure
	for _, role := range []string{"desktop", "browser"} {
		mb, found := largest[role]
		if !found {
			check(fmt.Errorf("the broker has no %s shim", role))
		}
		figures = append(figures, figure{
			what: fmt.Sprintf("a %s's shim's memory (PSS, one of three shims)", role), ours: fmt.Sprintf("%.1f MB (%.1f MB private)", mb[0], mb[1]),
			target: "at most 4 MB", met: mb[0] <= 4,
		})
	}
	return figures
}

// resident returns a process's resident memory in MB.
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

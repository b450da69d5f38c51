//go:build linux

package main

import (
	"bufio"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"slices"
	"time"

	"github.com/offstage-dev/offstage/internal/home"
	"github.com/offstage-dev/offstage/internal/proc"
	"github.com/offstage-dev/offstage/protocol"
)

func init() {
	register("browser", browserLease)
	register("ttl", idleTTL)
}

// browserLease times a first page in a headed browser, from a Node that is already running.
func browserLease(l *lab) []figure {
	const rounds = 11
	site := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { fmt.Fprint(w, "<h1>Hello</h1>") }))
	defer site.Close()
	c := l.connect()
	screen, err := c.Lease(l.ctx, protocol.LeaseRequest{}) // for Playwright's own browser
	check(err)
	paths, err := home.Locate("")
	check(err)
	chromium, err := exec.LookPath("chromium")
	check(err)

	node := l.command("node", "bench/browser.mjs", paths.Pipe, chromium, site.URL)
	node.Env, node.Stderr = proc.Environ(screen.Env), os.Stderr
	orders, err := node.StdinPipe()
	check(err)
	output, err := node.StdoutPipe()
	check(err)
	check(node.Start())
	l.cleanup(func() { _ = orders.Close(); _ = node.Wait() })
	answers := bufio.NewReader(output)
	measure := func(way string) time.Duration {
		fmt.Fprintln(orders, way)
		var millis float64
		_, err := fmt.Fscanln(answers, &millis)
		check(err)
		l.await(c, func(s protocol.Status) bool {
			return len(s.Surfaces) == 1 && s.Surfaces[0].State == protocol.SurfaceReady
		})
		l.rest(2 * time.Second) // a browser is busy for a while after it has started
		return time.Duration(millis * float64(time.Millisecond))
	}

	measure("lease") // the first of its kind, which finds no spare
	measure("launch")
	var ours, peer []time.Duration
	for range rounds {
		ours, peer = append(ours, measure("lease")), append(peer, measure("launch"))
	}
	return []figure{faster("a loopback page in a headed spare (median)", median(ours), "Playwright's launch", median(peer), 6)}
}

// idleTTL times how long after its deadline an idle browser's stop is confirmed.
func idleTTL(l *lab) []figure {
	const ttl, rounds = 2 * time.Second, 5
	l.run("offstaged", "start", "--idle-ttl", ttl.String())
	c := l.connect()
	var late []time.Duration
	for range rounds {
		grant, err := c.Lease(l.ctx, protocol.LeaseRequest{Browser: &protocol.BrowserRequest{Profile: "bench"}})
		check(err)
		deadline := time.Now().Add(ttl)
		check(c.Release(l.ctx, grant.Lease))
		l.rest(time.Until(deadline))
		l.await(c, func(s protocol.Status) bool { return len(s.Surfaces) == 0 })
		late = append(late, time.Since(deadline))
	}
	worst := slices.Max(late)
	return []figure{{
		what: "from an idle browser's TTL until it has gone (worst)", ours: ms(worst), peer: "up to 30 s, PDPP's sweep (not run)",
		target: "under 1 s", met: worst < time.Second,
	}}
}

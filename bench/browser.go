//go:build linux

package main

import (
	"bufio"
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"time"

	"github.com/offstage-dev/offstage/internal/system/home"
	"github.com/offstage-dev/offstage/internal/system/proc"
	"github.com/offstage-dev/offstage/protocol"
)

func init() {
	register("browser", browserLease)
	register("throwaways", throwaways)
	register("ttl", idleTTL)
}

// playwright starts a Node process that loads pages from a loopback site. It returns a function that has the process
// carry out one order, which browser.mjs describes, and returns the time that it took.
func playwright(l *lab, env map[string]string) func(order) time.Duration {
	return loader(l, "bench/browser.mjs", env)
}

// loader is like playwright, for any script that takes such orders.
func loader(l *lab, script string, env map[string]string) func(order) time.Duration {
	site := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { fmt.Fprint(w, "<h1>Hello</h1>") }))
	l.cleanup(site.Close)
	paths, err := home.Locate("")
	check(err)
	node := l.command("node", script, paths.Pipe, site.URL)
	node.Env, node.Stderr = proc.Environ(env), os.Stderr
	orders, err := node.StdinPipe()
	check(err)
	output, err := node.StdoutPipe()
	check(err)
	check(node.Start())
	l.cleanup(func() { _ = orders.Close(); _ = node.Wait() })
	answers := bufio.NewReader(output)
	return func(o order) time.Duration {
		check(json.NewEncoder(orders).Encode(o))
		var millis float64
		_, err := fmt.Fscanln(answers, &millis)
		check(err)
		return time.Duration(millis * float64(time.Millisecond))
	}
}

// order asks for a page to be loaded, either in a leased browser or in a program that Playwright launches.
type order struct {
	Lease    *protocol.BrowserRequest `json:"lease,omitempty"`
	Launch   string                   `json:"launch,omitempty"`
	Headless bool                     `json:"headless"`
	// Series is a number of browsers to use one after another. The time then includes closing each of them.
	Series int `json:"series,omitempty"`
}

func lookPath(program string) string {
	path, err := exec.LookPath(program)
	check(err)
	return path
}

// browserLease measures how long an already running Node process takes to load a first page in a headed browser.
func browserLease(l *lab) []figure {
	const rounds = 11
	c := l.connect()
	screen, err := c.Lease(l.ctx, protocol.LeaseRequest{}) // for Playwright's own browser
	check(err)
	load := playwright(l, screen.Env)
	measure := func(o order) time.Duration {
		took := load(o)
		l.await(c, func(s protocol.Status) bool {
			return len(s.Surfaces) == 1 && s.Surfaces[0].State == protocol.SurfaceReady
		})
		l.sleep(2 * time.Second) // a browser is busy for a while after it has started
		return took
	}

	lease, launch := order{Lease: &protocol.BrowserRequest{}}, order{Launch: lookPath("chromium")}
	measure(lease) // warm up: the first lease finds no spare
	measure(launch)
	var ours, peer []time.Duration
	for range rounds {
		ours, peer = append(ours, measure(lease)), append(peer, measure(launch))
	}
	return []figure{faster("a loopback page in a headed spare (median)", median(ours), "Playwright's launch", median(peer), 8).aiming(10)}
}

// throwaways times headless browsers that are used one after another with no pause, as a test suite uses them. Each
// series begins with no spare, and ends when its last browser has gone.
func throwaways(l *lab) []figure {
	const count, rounds = 20, 3
	full, shell := lookPath("chromium"), lookPath("chromium-headless-shell")
	check(os.WriteFile(filepath.Join(l.home, "config.toml"), fmt.Appendf(nil, "[preset.shell]\nbrowser-path = %q\n", shell), 0o600))
	c := l.connect()
	load := playwright(l, nil)
	leased := func(preset string) time.Duration {
		began := time.Now()
		load(order{Lease: &protocol.BrowserRequest{Headless: true, Preset: preset}, Series: count})
		l.run("offstage", "end", "--idle")
		l.await(c, func(s protocol.Status) bool { return len(s.Surfaces) == 0 })
		return time.Since(began) / count
	}
	launched := func(program string, n int) time.Duration {
		return load(order{Launch: program, Headless: true, Series: n}) / time.Duration(n)
	}
	launched(full, 1) // warm up Node and the page cache
	launched(shell, 1)

	var times [4][]time.Duration
	for range rounds {
		for i, took := range []time.Duration{leased(""), launched(full, count), leased("shell"), launched(shell, count)} {
			times[i] = append(times[i], took)
		}
	}
	ours, peer, oursShell, peerShell := median(times[0]), median(times[1]), median(times[2]), median(times[3])
	alike := faster("the same again", oursShell, "Playwright's launch and close of the shell", peerShell, 0)
	alike.target = ""
	return []figure{
		faster("a page in each of 20 headless throwaways back to back (median of 3 series)", ours, "Playwright's launch and close", peer, 1.7).aiming(2),
		faster("the same with chromium-headless-shell", oursShell, "Playwright's launch and close of Chromium", peer, 2.5).aiming(4),
		alike,
	}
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
		l.sleep(time.Until(deadline))
		l.await(c, func(s protocol.Status) bool { return len(s.Surfaces) == 0 })
		late = append(late, time.Since(deadline))
	}
	worst := slices.Max(late)
	return []figure{{
		what: "from an idle browser's TTL until it has gone (worst)", ours: ms(worst), peer: "up to 30 s, PDPP's sweep (not run)",
		target: "under 1 s", met: worst < time.Second,
	}}
}

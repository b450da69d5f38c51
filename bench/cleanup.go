//go:build linux

package main

import (
	"bufio"
	"slices"
	"time"

	"github.com/offstage-dev/offstage/internal/browser/devtools"
	"github.com/offstage-dev/offstage/protocol"
)

func init() { register("cleanup", cleanup) }

// cleanup measures how long the broker takes to free a lease after offstage run is killed, when the leased programs
// resist being stopped.
func cleanup(l *lab) []figure {
	const rounds = 5
	l.run("offstaged", "start", "--spares", "0")
	c := l.connect()
	worst := func(what string, limit time.Duration, misbehave func(line string), args ...string) figure {
		var took []time.Duration
		for range rounds {
			run := l.command("offstage", append([]string{"run"}, args...)...)
			output, err := run.StdoutPipe()
			check(err)
			check(run.Start())
			l.cleanup(func() { _, _ = run.Process.Kill(), run.Wait() })
			line, _, err := bufio.NewReader(output).ReadLine()
			check(err)
			misbehave(string(line))
			killed := l.kill(run)
			l.await(c, func(s protocol.Status) bool { return len(s.Leases)+len(s.BrowserLeases)+len(s.Surfaces) == 0 })
			took = append(took, time.Since(killed))
		}
		return figure{what: what, ours: ms(slices.Max(took)), target: "under " + limit.String(), met: slices.Max(took) < limit}
	}
	spin := func(url string) {
		browser, err := devtools.Dial(l.ctx, url)
		check(err)
		defer browser.Close()
		check(browser.Call(l.ctx, "Target.createTarget", devtools.Params{"url": "data:text/html,<script>for (;;);</script>"}, nil))
		l.sleep(time.Second)
	}
	return []figure{
		worst("a killed run's slot is free, though its daemon ignores TERM (worst)", 2*time.Second, func(string) {},
			"--", "sh", "-c", `trap "" TERM; setsid sleep 600 & echo; wait`),
		worst("a killed run's browser has gone, though a page spins (worst)", 5*time.Second, spin,
			"--browser", "--", "sh", "-c", `echo $OFFSTAGE_CDP_URL; exec sleep 600`),
	}
}

//go:build linux

package main

import (
	"errors"
	"sync"
	"time"
)

func init() {
	register("series", series)
	register("burst", burst)
}

// series times runs with no pause between them, so that every scrub is paid for, and the broker's start too.
func series(l *lab) []figure {
	const runs = 200
	var ours, peer time.Duration
	for range runs {
		ours += l.run("offstage", "run", "--", "xprop", "-root")
	}
	l.run("offstage", "stop")
	for range runs {
		peer += l.run("xvfb-run", "-a", "xprop", "-root")
	}
	return []figure{faster("xprop -root, 200 back to back from cold", ours, "xvfb-run -a", peer, 2).aiming(3)}
}

// burst times runs that all start at once, on a new broker and on one that has its desktops.
func burst(l *lab) []figure {
	const runs, rounds = 32, 5
	together := func(program string, args ...string) time.Duration {
		var all sync.WaitGroup
		errs, began := make([]error, runs), time.Now()
		for i := range runs {
			cmd := l.command(program, args...)
			all.Go(func() { errs[i] = cmd.Run() })
		}
		all.Wait()
		took := time.Since(began)
		if program == "offstage" { // the peer's failures are its own affair: some of its runs meet on one display
			check(errors.Join(errs...))
		}
		l.rest(2 * time.Second)
		return took
	}
	var cold, warm, peer []time.Duration
	for range rounds {
		cold = append(cold, together("offstage", "run", "--", "xprop", "-root"))
		warm = append(warm, together("offstage", "run", "--", "xprop", "-root"))
		l.run("offstage", "stop")
		peer = append(peer, together("xvfb-run", "-a", "xprop", "-root"))
	}
	return []figure{
		faster("xprop -root, 32 at once from cold (median)", median(cold), "xvfb-run -a", median(peer), 2),
		faster("xprop -root, 32 at once again (median)", median(warm), "xvfb-run -a", median(peer), 2),
	}
}

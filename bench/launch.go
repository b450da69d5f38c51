//go:build linux

package main

import (
	"os"
	"time"
)

func init() {
	register("launch", launch)
	register("first", first)
}

// quiet is long enough for a scrub to finish, or for xvfb-run's server to exit.
const quiet = 150 * time.Millisecond

// launch times single runs of offstage run and xvfb-run. It alternates between them, so that both see the same load on
// the machine.
func launch(l *lab) []figure {
	l.run("offstage", "run", "--", "xprop", "-root")
	l.sleep(time.Second) // for the spare to be made
	var ours, peer []time.Duration
	for range 41 {
		ours = append(ours, l.run("offstage", "run", "--", "xprop", "-root"))
		l.sleep(quiet)
		peer = append(peer, l.run("xvfb-run", "-a", "xprop", "-root"))
		l.sleep(quiet)
	}
	return []figure{faster("xprop -root, a spare being ready (median)", median(ours), "xvfb-run -a", median(peer), 8).aiming(10)}
}

// first times a run with no broker and an empty home, as in a CI job.
func first(l *lab) []figure {
	compare := func(what string, times float64, command ...string) figure {
		var ours, peer []time.Duration
		for range 15 {
			ours = append(ours, l.run("offstage", append([]string{"run", "--"}, command...)...))
			l.run("offstage", "stop")
			check(os.RemoveAll(l.home))
			check(os.Mkdir(l.home, 0o700))
			l.sleep(quiet)
			peer = append(peer, l.run("xvfb-run", append([]string{"-a"}, command...)...))
			l.sleep(quiet)
		}
		return faster(what, median(ours), "xvfb-run -a", median(peer), times)
	}
	return []figure{
		compare("xprop -root, no broker and an empty home (median)", 1, "xprop", "-root"),
		compare("the same, after 300 ms of other work (median)", 1.1, "sh", "-c", "sleep 0.3; exec xprop -root").aiming(1.2),
	}
}

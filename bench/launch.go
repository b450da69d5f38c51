//go:build linux

package main

import "time"

func init() { register("launch", launch) }

// launch times single runs. The two take turns, so that both meet the same machine.
func launch(l *lab) []figure {
	const (
		rounds = 41
		quiet  = 150 * time.Millisecond // for a scrub to finish, or xvfb-run's server to go
	)
	l.run("offstage", "run", "--", "true")
	l.rest(time.Second) // for the spare to be made
	var ours, peer []time.Duration
	for range rounds {
		ours = append(ours, l.run("offstage", "run", "--", "xprop", "-root"))
		l.rest(quiet)
		peer = append(peer, l.run("xvfb-run", "-a", "xprop", "-root"))
		l.rest(quiet)
	}
	return []figure{faster("xprop -root, a spare being ready (median)", median(ours), "xvfb-run -a", median(peer), 6).aiming(10)}
}

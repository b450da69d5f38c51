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
	var first []time.Duration
	for range 11 {
		l.run("offstage", "stop")
		l.rest(quiet)
		first = append(first, l.run("offstage", "run", "--", "xprop", "-root"))
	}
	l.rest(time.Second) // for the spare to be made
	var ours, peer []time.Duration
	for range rounds {
		ours = append(ours, l.run("offstage", "run", "--", "xprop", "-root"))
		l.rest(quiet)
		peer = append(peer, l.run("xvfb-run", "-a", "xprop", "-root"))
		l.rest(quiet)
	}
	cold := faster("xprop -root, no broker running (median)", median(first), "xvfb-run -a", median(peer), 0)
	cold.target = ""
	return []figure{faster("xprop -root, a spare being ready (median)", median(ours), "xvfb-run -a", median(peer), 6).aiming(10), cold}
}

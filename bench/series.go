//go:build linux

package main

import "time"

func init() { register("series", series) }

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
	return []figure{faster("xprop -root, 200 back to back from cold", ours, "xvfb-run -a", peer, 2)}
}

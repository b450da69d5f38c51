//go:build linux

package main

import (
	"time"

	"github.com/offstage-dev/offstage/protocol"
)

func init() { register("firefox", firefoxLease) }

// firefoxLease measures how long an already running Node process takes to load a first page in Firefox.
func firefoxLease(l *lab) (figures []figure) {
	const rounds = 5
	c := l.connect()
	screen, err := c.Lease(l.ctx, protocol.LeaseRequest{}) // for Puppeteer's own browser
	check(err)
	load := loader(l, "bench/firefox.mjs", screen.Env)
	measure := func(o order) time.Duration {
		took := load(o)
		l.await(c, func(s protocol.Status) bool {
			return len(s.Surfaces) == 1 && s.Surfaces[0].State == protocol.SurfaceReady
		})
		l.sleep(2 * time.Second) // a browser is busy for a while after it has started
		return took
	}
	for _, mode := range []string{"headless", "headed"} {
		headless := mode == "headless"
		lease := order{Lease: &protocol.BrowserRequest{Engine: protocol.Firefox, Headless: headless}}
		launch := order{Launch: lookPath("firefox-esr"), Headless: headless}
		measure(lease) // warm up: the first lease finds no spare
		var ours, peer []time.Duration
		for range rounds {
			ours, peer = append(ours, measure(lease)), append(peer, measure(launch))
		}
		figures = append(figures, faster("a loopback page in a "+mode+" spare (median)", median(ours), "Puppeteer's launch", median(peer), 5))
		l.run("offstage", "end", "--idle")
	}
	return figures
}

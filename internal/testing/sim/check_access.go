package sim

import "github.com/offstage-dev/offstage/internal/lease"

// This file checks that CDP clients and viewers are disconnected exactly when a lease ends or is taken back.

func (c *checker) cutOff(id lease.ID) {
	must(c.liveGrant(id) == nil, "6: a live lease's clients stay connected", id)
	if g := c.leases[id]; g != nil {
		g.cutOff = true
	}
	delete(c.suspended, id)
}

func (c *checker) endViewers(e lease.EndViewers) {
	of := e.Subject
	if g := c.leases[of.Lease]; e.BrowserOnly {
		must(g != nil && g.Surface == "", "parking: a browser's viewers stay connected until it is parked", of.Lease)
		g.viewersLinger = false
		return
	}
	must(c.liveGrant(of.Lease) == nil, "6: a live lease's viewers stay connected", of.Lease)
	delete(c.watchable, of.Lease)
}

func (c *checker) checkAccess() {
	for id := range c.watchable {
		must(c.liveGrant(id) != nil, "6: viewers are disconnected when a lease ends or is taken back", id)
	}
	for id, g := range c.leases {
		_, open := c.open[id]
		must(!g.revoked || g.cutOff || !open || g.Surface == "" && !g.onDemand(), "6: clients are cut off when a lease is taken back", id)
		must(!g.viewersLinger, "parking: a browser's viewers are disconnected when it is parked", id)
	}
}

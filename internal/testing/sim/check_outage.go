package sim

import (
	"time"

	"github.com/offstage-dev/offstage/internal/lease"
)

// outageGrace is how long clients may keep using a reusable browser during an outage.
const outageGrace = 3 * time.Second

// isReusable reports whether a lease's browser is of a kind that another broker could lend again.
func (c *checker) isReusable(l lease.Record) bool {
	return l.Surface != "" && (l.Profile != "" && !isPrivate(l.Profile) || c.rules.Fixed)
}

func (c *checker) hasReusable(g *grant) bool {
	s := c.surfaces[g.Surface]
	return c.isReusable(g.Record) && s != nil && !s.claimed
}

func (c *checker) outageEvent(e lease.Outage) {
	if c.outage = e.Err != nil; !c.outage {
		return
	}
	c.graceEnd = c.now.Add(outageGrace)
	for _, g := range c.leases {
		if !g.durable && c.hasReusable(g) {
			c.revoke(g)
		}
	}
}

func (c *checker) suspend(id lease.ID) {
	must(!c.graceEnd.IsZero() && !c.graceEnd.After(c.now), "outage: clients stay connected for the grace period", id)
	must(c.isReusable(c.open[id]), "outage: only a reusable browser is taken from its clients", id)
	c.suspended[id] = true
}

// reopen checks an Open, if it is for a lease that is open already.
func (c *checker) reopen(l lease.Record) {
	if before, ok := c.open[l.ID]; ok {
		must(c.leases[l.ID] == nil || !c.leases[l.ID].cutOff, "outage: a lease that was cut off stays so", l.ID)
		must(!c.outage && c.suspended[l.ID], "outage: a browser is given back only once the store is", l.ID)
		must(l.CDPPort == before.CDPPort, "outage: a browser is given back at the same address", l.ID)
		delete(c.suspended, l.ID)
	}
}

func (c *checker) checkOutage() {
	if !c.outage {
		c.graceEnd = time.Time{}
		must(len(c.suspended) == 0, "outage: clients get their browsers back afterwards")
		return
	}
	if c.now.Before(c.graceEnd) {
		must(c.wakesBy(c.graceEnd), "outage: the grace period ends on time")
		return
	}
	for id, g := range c.leases {
		// A lease that finished starting later has no clients, because its grant cannot be stored and so is not sent.
		must(c.suspended[id] || g.cutOff || !c.hasReusable(g) || !g.since.Before(c.graceEnd), "outage: clients lose a reusable browser after the grace period", id)
	}
}

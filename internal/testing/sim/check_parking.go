package sim

import (
	"slices"
	"time"

	"github.com/offstage-dev/offstage/internal/lease"
	"github.com/offstage-dev/offstage/protocol"
)

// This file checks that an on-demand lease's browser is parked when it should be, and at no other time.

// parking is what the checker knows about an on-demand lease's present browser.
type parking struct {
	quietSince    time.Time
	saving        bool // a SaveState is in flight
	fresh         bool // the browser has been quiet since the last SaveState began
	lost          bool // the browser has failed, so the lease must be parked in this step
	viewersLinger bool // it has been parked, and its viewers have not been disconnected yet
}

func (c *checker) use(e lease.Use) {
	g := c.leases[e.Lease]
	if g == nil {
		return
	}
	if change := 1 - 2*count(e.Done); e.Browser {
		g.browserUses, g.quietSince, g.fresh = g.browserUses+change, c.now, false
	} else {
		g.otherUses += change
	}
	c.touch(g)
}

func (c *checker) keepPages(e lease.KeepPages) {
	g := c.liveGrant(e.Lease)
	if c.expected[e.Ticket] = g != nil && !c.outage; c.expected[e.Ticket] && e.AwakeMS > 0 {
		g.AwakeUntil = c.now.Add(time.Duration(e.AwakeMS) * time.Millisecond)
		g.quietSince, g.fresh, g.changed = c.now, false, true
	}
}

// quietFrom returns the time from which the browser counts as quiet, which is in the future while it is kept awake.
func (g *grant) quietFrom() time.Time {
	if g.AwakeUntil.After(g.quietSince) {
		return g.AwakeUntil
	}
	return g.quietSince
}

func (c *checker) saveState(e lease.SaveState) {
	l := c.open[e.Lease]
	must(l.OnDemand != nil && l.Surface == e.Surface.ID, "parking: only an on-demand lease's own browser is saved", e.Lease)
	if g := c.liveGrant(e.Lease); g != nil { // an overdue save comes before an event that ends the lease
		must(!g.saving, "parking: a browser has one save at a time", g.ID)
		g.saving, g.fresh = true, g.browserUses == 0
	}
}

func (c *checker) stateSaved(e lease.StateSaved) {
	g := c.liveGrant(e.Lease)
	if g == nil || g.Surface != e.Surface {
		return
	}
	if g.saving = false; e.Err == nil {
		g.Tabs = e.Tabs
	}
	if e.Downloading {
		g.quietSince, g.fresh = c.now, false
	}
}

func (c *checker) park(e lease.Park, cause lease.Event) {
	g := c.leases[e.Lease]
	must(g != nil && g.onDemand() && g.Surface != "", "parking: only an on-demand lease with a browser is parked", e.Lease)
	if s := c.surfaces[g.Surface]; !g.lost {
		s.parkedFor, s.idleSince = c.reasonToPark(g, cause), c.now
	}
	c.setBrowser(g, "", "")
	g.viewersLinger = true
}

// reasonToPark checks that a working browser may be parked now, and returns the reason that its stop must give.
func (c *checker) reasonToPark(g *grant, cause lease.Event) string {
	saved, _ := cause.(lease.StateSaved)
	quiet := c.now.Sub(g.quietFrom())
	must(!c.needsHelp(g), "parking: a browser with a request for help is never parked", g.ID)
	must(g.browserUses == 0, "parking: a browser in use is never parked", g.ID)
	must(!saved.Downloading, "parking: a browser that is downloading is never parked", g.ID)
	must(saved.Lease == g.ID && g.fresh, "parking: a browser's state is saved after its last use", g.ID)
	must(!c.outage, "outage: no browser is parked", g.ID)
	if quiet >= c.rules.IdleTTL {
		return lease.ReasonIdleTTL
	}
	must(quiet >= c.rules.ParkAfter, "parking: no browser is parked before ParkAfter", g.ID)
	must(c.anyRequest(func(r *request) bool { return r.profile() == g.Profile }) || !c.isRetained(g.Surface) && (c.lacksRoom() || c.exceedsCap(g.User)),
		"parking: before the idle TTL, a browser is parked only for a request that needs it", g.ID)
	return lease.ReasonPressure
}

// lacksRoom reports whether more requests want a browser than could be served without parking one.
func (c *checker) lacksRoom() bool {
	room := c.rules.Browsers
	for _, s := range c.surfaces {
		room -= count(s.stopFailed || !s.claimed && (s.retained || s.controlled() || c.isLeased(s.ID)))
	}
	wanted := 0
	for _, r := range c.requests {
		wanted += count(r.wantsBrowser())
	}
	return wanted > max(room, 0)
}

// exceedsCap reports whether a user wants more browsers than their cap allows.
func (c *checker) exceedsCap(user string) bool {
	return c.anyRequest(func(r *request) bool { return r.user == user && c.mayBeAtCap(r, c.allRequests()) })
}

func (c *checker) checkParking(status protocol.Status) {
	var couldMakeRoom, makingRoom bool
	makingOwnRoom := map[string]bool{} // has an entry for each user with a browser that could be parked
	for id, g := range c.leases {
		must(!g.lost || g.revoked, "parking: a lease whose browser fails is parked", id)
		if !g.onDemand() || g.Surface == "" || g.revoked || g.browserUses > 0 || c.outage {
			continue
		}
		rested, overdue := g.quietFrom().Add(c.rules.ParkAfter), g.quietFrom().Add(c.rules.IdleTTL)
		must(g.saving || overdue.After(c.now) && c.wakesBy(overdue), "parking: a browser is parked at the idle TTL", id)
		if rested.After(c.now) {
			must(g.saving || c.wakesBy(rested), "parking: the machine wakes when a browser has been quiet for ParkAfter", id)
			continue
		}
		must(g.saving || !c.anyRequest(func(r *request) bool { return r.waiting && r.profile() == g.Profile }),
			"parking: a quiet browser gives way to a waiter for its profile", id)
		if !c.isRetained(g.Surface) {
			couldMakeRoom, makingRoom = true, makingRoom || g.saving
			makingOwnRoom[g.User] = makingOwnRoom[g.User] || g.saving
		}
	}
	for _, w := range status.Waiters {
		making, could := makingOwnRoom[w.User]
		must(making || !could || !slices.Equal(w.Lacks, []string{protocol.LacksCap}) || !c.poolIsSettled(),
			"caps: a user's quiet browser gives way to their own waiter", w.Tag)
	}
	if couldMakeRoom && !makingRoom && c.poolIsSettled() {
		for _, w := range status.Waiters {
			must(!slices.Equal(w.Lacks, []string{protocol.LacksBrowser}), "parking: a quiet browser gives way to a waiter for its place", w.Tag)
		}
	}
}

// poolIsSettled reports whether no browser is starting or stopping, so that no waiter can be about to get one.
func (c *checker) poolIsSettled() bool {
	for _, s := range c.surfaces {
		if s.claimed || !s.started {
			return false
		}
	}
	return true
}

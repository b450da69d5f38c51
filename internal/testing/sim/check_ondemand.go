package sim

import (
	"fmt"
	"slices"
	"strings"

	"github.com/offstage-dev/offstage/internal/lease"
	"github.com/offstage-dev/offstage/protocol"
)

// This file checks how an on-demand lease gets a browser, and what becomes of its private profile.

// privatePrefix begins the name of a private profile, and the lease's id follows it. The name is a stored format.
const privatePrefix = "\uFFFDlease "

func isPrivate(profile string) bool { return strings.HasPrefix(profile, privatePrefix) }

func privateProfile(id lease.ID) string { return fmt.Sprint(privatePrefix, id) }

func (g *grant) onDemand() bool { return g.OnDemand != nil }

// canLendOnDemand reports whether the current allocator can give a browser on demand, and take it back.
func (c *checker) canLendOnDemand(b *protocol.BrowserRequest) bool {
	return !c.rules.Fixed && (c.rules.ErasesProfiles || b.Profile != "" && !b.Copy)
}

func (c *checker) connect(e lease.Connect) {
	g := c.liveGrant(e.Lease)
	switch {
	case g == nil:
		c.expected[e.Ticket] = false
	case !g.onDemand() || g.Surface != "":
		c.expected[e.Ticket] = !c.suspended[g.ID]
	case c.outage:
		c.expected[e.Ticket], c.codes[e.Ticket] = false, protocol.Unavailable
	case c.requests[g.Tag] != nil:
		c.join(c.requests[g.Tag], e.Ticket, 0)
	case len(c.foreign) > 0 || !c.canLendOnDemand(c.origins[g.ID].Browser) || c.cannotConfine(g.User):
		c.expected[e.Ticket] = false
	default:
		c.submit(c.requestFor(g), e.Ticket)
	}
}

// requestFor returns the request that a parked lease makes for its browser.
func (c *checker) requestFor(g *grant) *request {
	origin := c.origins[g.ID]
	r, b := &request{unparks: g.ID, user: g.User, confined: c.confines(g.User)}, *origin.Browser
	r.Tag, r.Screen, r.Priority, r.WaitMS, r.Ancestors = origin.Tag, origin.Screen, origin.Priority, origin.WaitMS, origin.Ancestors
	r.Wait, r.Desktop, r.Browser, b.OnDemand = true, new(false), &b, false
	if b.Copy {
		r.copyOf = b.Profile
	}
	if b.Copy || b.Profile == "" {
		b.Profile, b.Copy = privateProfile(g.ID), false
	}
	return r
}

func (c *checker) unpark(e lease.Unpark) {
	g := c.liveGrant(e.Lease)
	must(g != nil && g.onDemand() && g.Surface == "", "on demand: only a parked lease is given a browser", e.Lease)
	r := c.requests[g.Tag]
	must(r != nil, "on demand: a browser is taken only for a connection", g.ID)
	must(!c.outage, "outage: a parked lease gets no browser", g.ID)
	must(!c.isLeased(e.Surface.ID), "never twice: a browser", g.ID)
	must(!c.isHeld(r.profile()), "never twice: a profile", g.ID)
	delete(c.requests, g.Tag)
	c.grantSurface(e.Surface.ID, r)
	if c.isRetained(e.Surface.ID) {
		g.Tabs = nil
	}
	must(slices.Equal(e.Tabs, g.Tabs), "on demand: a browser comes back with the tabs that were last saved, unless it is retained", g.ID)
	c.setBrowser(g, e.Surface.ID, r.profile())
}

func (c *checker) setBrowser(g *grant, id lease.SurfaceID, profile string) {
	g.Surface, g.Profile, g.changed = id, profile, true
	g.parking = parking{quietSince: c.now}
	record := c.open[g.ID]
	record.Surface, record.Profile = id, profile
	c.open[g.ID] = record
}

// endConnections records that the connections which wait for an ending lease's browser must be refused.
func (c *checker) endConnections(id lease.ID) {
	for ticket, r := range c.byTicket {
		if r.unparks == id {
			c.expected[ticket] = false
		}
	}
}

func (c *checker) decideToErase(name string) {
	must(isPrivate(name), "on demand: only a private profile is erased", name)
	must(!c.anyLease(func(g *grant) bool { return privateProfile(g.ID) == name }), "on demand: a private profile lasts as long as its lease", name)
	for _, s := range c.surfaces {
		must(s.Profile != name, "on demand: a private profile is erased only after its browser has stopped", name)
	}
}

// erase checks a profile at the moment when it is really erased. These checks hold across crashes.
func (c *checker) erase(f folder, stored lease.Stored) {
	for _, l := range stored.Leases {
		must(privateProfile(l.ID) != f.profile, "on demand: the next broker cannot restore a lease whose profile was erased", l.ID)
	}
	for _, b := range c.world.browsers {
		must(b.Profile != f.profile || b.hidden, "on demand: no browser runs on a profile that is erased", b.ID)
	}
}

func (c *checker) checkOnDemand(status protocol.Status) {
	for _, l := range status.BrowserLeases {
		g := c.leases[lease.ID(l.Lease)]
		must(l.OnDemand == g.onDemand() && (g.revoked || l.Parked == (g.onDemand() && g.Surface == "")), "on demand: status says which leases are parked", g.ID)
		must(!isPrivate(l.Profile), "on demand: status hides a lease's private profile", g.ID)
	}
	for _, s := range status.Surfaces {
		must(!isPrivate(s.Profile), "on demand: status hides a browser's private profile", s.Surface)
	}
	for _, r := range c.requests {
		must(r.unparks == 0 || c.liveGrant(r.unparks) != nil, "on demand: a request for a browser ends with its lease", r.unparks)
	}
}

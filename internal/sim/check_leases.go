package sim

import (
	"cmp"
	"slices"
	"time"

	"github.com/offstage-dev/offstage/internal/lease"
	"github.com/offstage-dev/offstage/protocol"
)

// grant is a live lease. Its Record's Expires is zero if no TTL keeps it.
type grant struct {
	lease.Record
	conns   map[lease.ConnID]bool
	holds   map[int]lease.Holder
	revoked bool
	changed bool // its holds or its TTL, in this step
}

func newGrant(record lease.Record) *grant {
	return &grant{Record: record, conns: map[lease.ConnID]bool{}, holds: map[int]lease.Holder{}, changed: true}
}

func (g *grant) kept() bool {
	for _, h := range g.holds {
		if h.Shim || !g.revoked {
			return true
		}
	}
	return !g.revoked && (len(g.conns) > 0 || !g.Expires.IsZero())
}

func (c *checker) anyLease(match func(*grant) bool) bool {
	for _, g := range c.leases {
		if match(g) {
			return true
		}
	}
	return false
}

func (c *checker) expireTTLs() {
	for _, g := range c.leases {
		if !g.Expires.IsZero() && !g.Expires.After(c.now) {
			c.setExpiry(g, time.Time{})
		}
	}
	c.endUnkept()
}

func (c *checker) setExpiry(g *grant, at time.Time) {
	g.Expires, g.changed = at, true
	if p := c.told[g.ID]; p != nil && at.Before(p.until) {
		p.until = at
	}
}

func (c *checker) revoke(g *grant) {
	g.revoked = true
	if p := c.told[g.ID]; p != nil {
		p.void()
	}
}

func (c *checker) endUnkept() {
	for id, g := range c.leases {
		if !g.kept() {
			delete(c.leases, id)
			if s := c.surfaces[g.Surface]; s != nil {
				s.idleSince = c.now
			}
		}
	}
}

// own returns the lease if conn, or with none its TTL, may act on it. The answer must agree.
func (c *checker) own(id lease.ID, conn lease.ConnID, ticket lease.Ticket) *grant {
	g := c.leases[id]
	if c.expected[ticket] = g != nil && !g.revoked && (g.conns[conn] || conn == 0 && !g.Expires.IsZero()); !c.expected[ticket] {
		return nil
	}
	return g
}

func (c *checker) clientEvent(event lease.Event) {
	switch e := event.(type) {
	case lease.Acquire:
		c.acquire(e)
	case lease.Cancel:
		if c.byTicket[e.Ticket] != nil {
			c.expected[e.Ticket] = false
		}
	case lease.Disconnect:
		for ticket, r := range c.byTicket {
			if r.Conn == e.Conn {
				c.expected[ticket] = false
			}
		}
		for _, g := range c.leases {
			delete(g.conns, e.Conn)
		}
	case lease.Attach:
		g := c.leases[e.Lease]
		if c.expected[e.Ticket] = g != nil && !g.revoked; c.expected[e.Ticket] {
			g.conns[e.Conn] = true
		}
	case lease.Hold:
		if g := c.own(e.Lease, e.Conn, e.Ticket); e.Gone {
			c.expected[e.Ticket] = false
		} else if g != nil {
			g.holds[e.Holder.PID], g.changed = e.Holder, true
		}
	case lease.Release:
		if g := c.own(e.Lease, e.Conn, e.Ticket); g != nil && e.Conn == 0 {
			c.setExpiry(g, time.Time{})
		} else if g != nil {
			delete(g.conns, e.Conn)
		}
	case lease.Renew:
		if g := c.own(e.Lease, 0, e.Ticket); g != nil {
			g.TTL = cmp.Or(e.TTL, g.TTL)
			c.setExpiry(g, c.now.Add(g.TTL))
		}
	case lease.Exited:
		for _, g := range c.leases {
			if _, held := g.holds[e.Process.PID]; held {
				delete(g.holds, e.Process.PID)
				g.changed = true
			}
		}
	case lease.End:
		if g := c.leases[e.Lease]; g != nil {
			c.revoke(g)
		} else {
			c.expected[e.Ticket] = false
		}
	case lease.Shutdown:
		c.stopping, c.stoppers[e.Ticket] = true, true
		for ticket := range c.byTicket {
			c.expected[ticket] = false
		}
		for _, g := range c.leases {
			c.revoke(g)
		}
	}
}

// grant checks a lease that is just beginning.
func (c *checker) grant(id lease.ID) {
	l, opened := c.open[id]
	r := c.requests[l.Tag]
	must(opened && r != nil, "5: a grant answers a request that still stands", id)
	must(!c.stopping, "13: a broker that is stopping grants nothing", id)
	must(c.told[id] == nil, "6: a lease's id is never reused", id)
	delete(c.requests, l.Tag)

	must((l.Slot != 0) == r.wantsSlot() && l.Slot <= c.rules.Max, "2: a lease has the slot that it asked for", id)
	must((l.Desktop != "") == *r.Desktop, "2: a lease has the desktop that it asked for", id)
	must((l.Surface != "") == r.wantsBrowser() && l.Profile == r.profile(), "2: a lease has the browser that it asked for", id)
	must(len(l.Ports) == r.Ports, "2: a lease has the ports that it asked for", id)
	for i, port := range l.Ports {
		must(port >= c.rules.FirstPort && port <= c.rules.LastPort && port != occupiedPort && slices.Index(l.Ports, port) == i, "a leased port is free", port)
	}
	if l.Desktop != "" {
		d := c.world.desktops[l.Desktop]
		must(d != nil && !d.used && !d.windows && !c.working[l.Desktop], "a desktop is handed out clean", l.Desktop)
		must(d.spec.Screen == cmp.Or(r.Screen, lease.DefaultScreen), "a desktop has the screen that was asked for", l.Desktop)
	}
	if l.Surface != "" {
		c.grantSurface(l.Surface, r)
	}

	g := newGrant(l)
	if r.Conn != 0 {
		g.conns[r.Conn] = true
	} else {
		g.Expires = c.now.Add(r.TTL)
	}
	c.addLease(g)
}

func (c *checker) addLease(g *grant) {
	for _, other := range c.leases {
		must(g.ID != other.ID, "never twice: a lease's id", g.ID)
		must(g.Slot == 0 || g.Slot != other.Slot, "never twice: a slot", g.ID, other.ID)
		must(g.Desktop == "" || g.Desktop != other.Desktop, "never twice: a desktop", g.ID, other.ID)
		must(g.Surface == "" || g.Surface != other.Surface, "never twice: a browser", g.ID, other.ID)
		must(g.Profile == "" || g.Profile != other.Profile, "never twice: a profile", g.ID, other.ID)
		must(g.Key == "" || g.Key != other.Key || g.revoked || other.revoked, "never twice: a key", g.ID, other.ID)
		for _, port := range g.Ports {
			must(!slices.Contains(other.Ports, port), "never twice: a port", g.ID, other.ID)
		}
	}
	c.leases[g.ID] = g
}

func (c *checker) checkLeases(status protocol.Status, effects []lease.Effect) {
	shown := map[lease.ID]bool{}
	for _, l := range slices.Concat(status.Leases, status.BrowserLeases) {
		g := c.leases[lease.ID(l.Lease)]
		must(g != nil, "1: a lease ends when its last keeper has gone", l.Lease)
		must(l.Slot == g.Slot && slices.Equal(l.Ports, g.Ports) && l.Surface == string(g.Surface), "a lease keeps its parts", l.Lease)
		shown[g.ID] = true
	}
	for id, g := range c.leases {
		must(shown[id], "1: a lease lasts as long as any keeper", id)
		must(g.Expires.IsZero() || c.wakesBy(g.Expires), "1: a TTL is enforced on time", id)
		if g.changed && !g.revoked && (g.Desktop != "" || g.Surface != "") {
			must(slices.ContainsFunc(effects, g.isKeptBy), "14: shims learn whom to outlive", id)
		}
		g.changed = false
	}
	for id, l := range c.open {
		must(c.leases[id] != nil || c.requests[l.Tag] != nil, "6: a lease's addresses die with it", id)
	}
}

func (g *grant) isKeptBy(effect lease.Effect) bool {
	keep, ok := effect.(lease.Keep)
	pids := map[int]bool{}
	for _, p := range keep.Holders {
		pids[p.PID] = true
	}
	return ok && keep.Desktop == g.Desktop && keep.Surface == g.Surface && keep.Until.Equal(g.Expires) && slices.Equal(keys(pids), keys(g.holds))
}

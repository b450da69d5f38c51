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
	conns    map[lease.ConnID]bool
	holds    map[int]lease.Holder
	runners  map[int]lease.ConnID // by pid; the connection is 0 from a restart until the runner attaches again
	trees    map[string]*heldTree // by mark
	since    time.Time
	visitors int  // the CDP clients of a hosted lease
	cutOff   bool // its CDP clients have been disconnected for good
	revoked  bool
	durable  bool // a process or a TTL has kept it, so it must be in the store
	changed  bool // its holds, its runners or its TTL changed in this step

	// These fields are for open and on-demand leases.
	opener                 lease.ConnID
	storedExpiry           time.Time
	browserUses, otherUses int
	parking
}

func newGrant(record lease.Record) *grant {
	return &grant{
		Record: record, conns: map[lease.ConnID]bool{}, holds: map[int]lease.Holder{},
		runners: map[int]lease.ConnID{}, trees: map[string]*heldTree{}, changed: true,
	}
}

func (g *grant) kept() bool {
	for _, h := range g.holds {
		if h.Shim || !g.revoked {
			return true
		}
	}
	return len(g.trees) > 0 || !g.revoked && (len(g.conns) > 0 || !g.Expires.IsZero())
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
		switch {
		case g.Expires.IsZero() || g.Expires.After(c.now):
		case g.visitors > 0: // a hosted lease never expires while it has a CDP client
			c.setExpiry(g, c.now.Add(g.TTL))
		default:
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
	c.endAccess(g)
}

func (c *checker) endAccess(g *grant) {
	c.dropFromAsks(g.ID)
	c.endConnections(g.ID)
}

func (c *checker) endUnkept() {
	for id, g := range c.leases {
		if g.forsaken() {
			c.revoke(g)
		}
		if !g.kept() {
			c.endAccess(g)
			delete(c.leases, id)
			if s := c.surfaces[g.Surface]; s != nil {
				s.idleSince = c.now
			}
		}
	}
}

// own returns the lease if conn keeps it or, when conn is 0, if a TTL keeps it. It records that the reply must
// succeed in that case, and fail otherwise.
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
			if r.tickets[ticket] == e.Conn {
				c.expected[ticket] = false
			}
		}
		for _, g := range c.leases {
			g.dropConn(e.Conn, false)
		}
	case lease.Inspect:
		c.expected[e.Ticket] = c.liveGrant(e.Lease) != nil
	case lease.ClearSlot:
		if e.Slot < 1 || e.Slot > c.rules.Max {
			c.expected[e.Ticket] = false
		}
	case lease.Connect:
		c.connect(e)
	case lease.Use:
		c.use(e)
	case lease.KeepPages:
		c.keepPages(e)
	case lease.Visit:
		c.visit(e)
	case lease.Dismiss:
		c.dismiss(e)
	case lease.Attach:
		g := c.leases[e.Lease]
		if c.expected[e.Ticket] = g != nil && !g.revoked; c.expected[e.Ticket] {
			g.conns[e.Conn] = true
			g.rejoin(e.Conn, e.Client)
			c.touch(g)
		}
	case lease.Hold:
		if g := c.own(e.Lease, e.Conn, e.Ticket); e.Gone || c.rules.BrowsersOnly {
			c.expected[e.Ticket] = false
		} else if g != nil {
			g.addHold(e)
		}
	case lease.StraysEnded:
		if g := c.leases[e.Lease]; g != nil {
			delete(g.trees, e.Mark)
		}
	case lease.Release:
		if g := c.own(e.Lease, e.Conn, e.Ticket); g != nil && e.Conn == 0 {
			c.setExpiry(g, time.Time{})
		} else if g != nil {
			g.dropConn(e.Conn, true)
		}
	case lease.Renew:
		if c.outage {
			c.expected[e.Ticket], c.codes[e.Ticket] = false, protocol.Unavailable
		} else if g := c.own(e.Lease, 0, e.Ticket); g != nil {
			g.TTL = cmp.Or(e.TTL, g.TTL)
			c.setExpiry(g, c.now.Add(g.TTL))
		}
	case lease.Exited:
		for _, g := range c.leases {
			if _, held := g.holds[e.Process.PID]; held {
				delete(g.holds, e.Process.PID)
				delete(g.runners, e.Process.PID)
				g.changed = true
			}
		}
	case lease.End:
		if g := c.leases[e.Lease]; g != nil {
			c.revoke(g)
			c.ends[e.Ticket] = &awaitedEnd{lease: g.ID, durable: true}
		} else {
			c.expected[e.Ticket] = false
		}
	case lease.Shutdown:
		c.stopping, c.shutdownTickets[e.Ticket] = true, true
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
	must(!c.barred[l.Key], "hosted: a barred key is never granted", id)
	must(l.Key == r.Key && l.Hosted == r.Hosted && (l.Policy == r.Policy || r.Open), "hosted: a lease has its request's key and policy", id)
	must(l.Name == r.Name && l.Open == r.Open && (l.OnDemand != nil) == r.onDemand(), "a lease has its request's name and kind", id)
	must(l.User == r.user, "users: a lease belongs to the user who asked for it", id)
	c.origins[id] = r.Request
	delete(c.requests, l.Tag)
	c.grantAfterTrees(l)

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
		must(!d.unchecked || r.Early, "a desktop that has not answered is lent only to a request that allows it", l.Desktop)
		must(d.spec.Screen == cmp.Or(r.Screen, lease.DefaultScreen), "a desktop has the screen that was asked for", l.Desktop)
		must(d.spec.DPI == r.DPI, "a desktop has the resolution that was asked for", l.Desktop)
	}
	if l.Surface != "" {
		c.grantSurface(l.Surface, r)
		c.noteHosting(l)
	}

	g := newGrant(l)
	g.TTL = cmp.Or(r.TTL, time.Duration(r.IdleMS)*time.Millisecond)
	g.since, g.durable, g.opener = c.now, g.TTL > 0, r.Conn
	for _, conn := range r.tickets {
		if conn != 0 {
			g.conns[conn] = true
		}
	}
	if g.TTL > 0 {
		g.Expires = c.now.Add(g.TTL)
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
		must(g.Name == "" || g.Name != other.Name || g.revoked || other.revoked, "never twice: a name", g.ID, other.ID)
		for _, port := range g.Ports {
			must(!slices.Contains(other.Ports, port), "never twice: a port", g.ID, other.ID)
		}
	}
	c.leases[g.ID] = g
	if !g.revoked && (g.Desktop != "" || g.Surface != "" || g.onDemand()) {
		c.watchable[g.ID] = true
	}
}

func (c *checker) checkLeases(status protocol.Status, out lease.Output) {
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
			must(slices.ContainsFunc(out.Effects, g.isKeptBy), "14: shims learn whom to outlive", id)
		}
		if g.changed && g.durable {
			must(g.isStoredBy(out.Writes), "5: a change to a lease's keepers is stored", id)
		}
		g.changed = false
	}
	for id, l := range c.open {
		must(c.leases[id] != nil || c.requests[l.Tag] != nil, "6: a lease's addresses die with it", id)
	}
}

// isStoredBy reports whether the last write of the lease has its present keepers.
func (g *grant) isStoredBy(writes []lease.Write) bool {
	for _, write := range slices.Backward(writes) {
		if put, ok := write.(lease.PutLease); ok && put.Lease.ID == g.ID {
			l := put.Lease
			return g.expiresAt(l.Expires) && l.Surface == g.Surface && l.Profile == g.Profile && l.Visited == (g.visitors > 0 && !g.Expires.IsZero()) &&
				len(l.Runners) == len(g.runners) && len(l.Trees) == len(g.trees) && l.AwakeUntil.Equal(g.AwakeUntil)
		}
	}
	return false
}

func (g *grant) isKeptBy(effect lease.Effect) bool {
	keep, ok := effect.(lease.Keep)
	pids := map[int]bool{}
	for _, p := range keep.Holders {
		pids[p.PID] = true
	}
	return ok && keep.Desktop == g.Desktop && keep.Surface == g.Surface && g.expiresAt(keep.Until) && slices.Equal(keys(pids), keys(g.holds))
}

package sim

import "github.com/offstage-dev/offstage/internal/lease"

func (c *checker) acknowledgeBar(key string) { c.barsTold = append(c.barsTold, key) }

func (c *checker) restoreBars(bars []lease.Bar) {
	for _, bar := range bars {
		c.barred[bar.Name] = true
	}
	for _, key := range c.barsTold {
		must(c.barred[key], "hosted: an acknowledged bar survives a crash", key)
	}
}

// byKey returns the lease or the request that has a key. Both are nil if the key is free.
func (c *checker) byKey(key string) (*grant, *request) {
	for _, g := range c.leases {
		if g.Key == key && !g.revoked {
			return g, nil
		}
	}
	for _, r := range c.requests {
		if r.Key == key {
			return nil, r
		}
	}
	return nil, nil
}

func (c *checker) visit(e lease.Visit) {
	g := c.leases[e.Lease]
	if g == nil || g.Expires.IsZero() {
		return
	}
	was := g.visitors
	if g.visitors++; e.Left {
		g.visitors = was - 1
	}
	if was == 0 || g.visitors == 0 {
		c.setExpiry(g, c.now.Add(g.TTL))
	}
}

func (c *checker) dismiss(e lease.Dismiss) {
	c.barred[e.Key] = c.barred[e.Key] || e.Bar
	switch g, r := c.byKey(e.Key); {
	case g != nil && (e.Lease == 0 || e.Lease == g.ID):
		c.revoke(g)
		c.endUnkept()
	case r != nil && e.Lease == 0:
		delete(c.requests, r.Tag)
		for ticket, asked := range c.byTicket {
			if asked == r {
				c.expected[ticket] = false
			}
		}
	}
	awaited := &awaitedEnd{durable: true}
	c.ends[e.Ticket] = awaited
	for id, s := range c.surfaces {
		if s.stopsWith == e.Key && (s.claimed || !c.isLeased(id)) {
			awaited.surfaces = append(awaited.surfaces, s)
		}
	}
}

// noteHosting records that a lease has a browser, which must be stopped at the lease's end if the lease is hosted.
func (c *checker) noteHosting(l lease.Record) {
	if s := c.surfaces[l.Surface]; s != nil && l.Hosted && !s.retained && !c.rules.Fixed {
		s.stopsWith = l.Key
	}
}

// mayFindProfileHeld reports whether r is a hosted request whose profile another lease has, or may be starting with.
func (c *checker) mayFindProfileHeld(r *request) bool {
	return r.Hosted && (c.isHeld(r.profile()) || c.anyRequest(func(other *request) bool { return other != r && other.profile() == r.profile() }))
}

func (c *checker) checkHosted() {
	for _, s := range c.surfaces {
		must(s.stopsWith == "" || s.claimed || c.isLeased(s.ID), "hosted: a browser is stopped when its lease ends", s.ID)
		s.hostedStart = s.Profile != "" && c.anyRequest(func(r *request) bool { return r.Hosted && !r.waiting && r.profile() == s.Profile })
	}
}

package sim

import "github.com/offstage-dev/offstage/internal/lease"

// awaitedEnd is what must have gone before an End, an EndSurface or a Dismiss is answered.
type awaitedEnd struct {
	lease    lease.ID
	surfaces []*surface
	durable  bool
}

func (c *checker) endSurface(e lease.EndSurface) {
	s := c.surfaces[e.Surface]
	switch {
	case c.isForeign(e.Surface) && !e.IfIdle:
		c.endForeign(e)
	case e.IfIdle && (s == nil || !s.started || s.claimed || c.isLeased(s.ID)), s == nil && e.Surface != "":
		c.expected[e.Ticket] = false
	case s != nil:
		c.markUnfit(s.ID)
		c.ends[e.Ticket] = &awaitedEnd{surfaces: []*surface{s}}
	}
}

// answerEnd checks a reply, if it is to a request that ends something.
func (c *checker) answerEnd(r lease.Reply, cause lease.Event) {
	awaited := c.ends[r.Ticket]
	if awaited == nil {
		return
	}
	delete(c.ends, r.Ticket)
	if r.Err != nil {
		stopped, _ := cause.(lease.SurfaceStopped)
		must(stopped.Err != nil, "an end fails only if a stop fails", r.Ticket)
		return
	}
	must(r.Durable || !awaited.durable, "5: an end is stored before it is answered", r.Ticket)
	must(c.leases[awaited.lease] == nil, "an end is answered only after the lease has ended", awaited.lease)
	for _, s := range awaited.surfaces {
		must(c.surfaces[s.ID] != s, "an end or a dismissal is answered only after the stop", s.ID)
	}
}

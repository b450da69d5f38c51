package sim

import (
	"slices"
	"time"

	"github.com/offstage-dev/offstage/internal/lease"
	"github.com/offstage-dev/offstage/protocol"
)

// listPatience is how long an idle stop may wait for a listing.
const listPatience = 250 * time.Millisecond

// surface is a browser from its start until it is confirmed gone.
type surface struct {
	lease.SurfaceRecord
	launched, idleSince time.Time
	startedIn           int // a step

	started, tending, retained bool
	unfit                      bool // it has failed, or an operator has asked for its end
	resumed                    bool // an earlier broker was stopping it
	claimed, stopInFlight      bool
	stopFailed                 bool
}

func (c *checker) isRetained(id lease.SurfaceID) bool {
	return c.surfaces[id] != nil && c.surfaces[id].retained
}

func (c *checker) isLeased(id lease.SurfaceID) bool {
	return c.anyLease(func(g *grant) bool { return g.Surface == id })
}

func (c *checker) isIdle(s *surface) bool {
	return s.started && !s.claimed && !s.retained && !c.rules.Fixed && !c.isLeased(s.ID)
}

func (c *checker) condemn(id lease.SurfaceID) {
	if s := c.surfaces[id]; s != nil {
		s.unfit = true
		for _, g := range c.leases {
			if g.Surface == id {
				c.revoke(g)
			}
		}
		for _, r := range c.requests {
			r.setBack = r.setBack || !r.waiting
		}
	}
}

func (c *checker) surfaceEvent(event lease.Event) {
	switch e := event.(type) {
	case lease.SurfaceStarted:
		if s := c.surfaces[e.Surface]; s == nil || s.claimed {
			return
		} else if s.unfit = e.Err != nil; c.now.Before(s.launched.Add(c.rules.StartTimeout)) {
			s.started, s.startedIn, s.idleSince = e.Err == nil, c.steps, c.now
		}
	case lease.SurfaceTended:
		if s := c.surfaces[e.Surface]; s != nil && !s.claimed {
			if s.tending = false; e.Err != nil {
				c.condemn(s.ID)
			}
		}
	case lease.SurfaceDied:
		c.condemn(e.Surface)
	case lease.EndSurface:
		c.condemn(e.Surface)
	case lease.SurfaceStopped:
		s := c.surfaces[e.Surface]
		if s.stopInFlight, s.stopFailed = false, true; e.Err == nil {
			delete(c.surfaces, e.Surface)
		}
	case lease.SurfacesListed:
		for id := range c.listing {
			listed := slices.ContainsFunc(e.Surfaces, func(found lease.SurfaceRecord) bool { return found.ID == id })
			if s := c.surfaces[id]; s != nil && !s.claimed && !listed && e.Err == nil {
				c.condemn(id)
				delete(c.surfaces, id)
			}
		}
		c.listing = nil
	}
}

func (c *checker) surfaceEffect(effect lease.Effect, cause lease.Event, writes []lease.Write) {
	switch e := effect.(type) {
	case lease.StartSurface:
		c.start(e.Surface)
		must(stores(writes, e.Surface.ID, protocol.SurfaceStarting), "a browser is recorded before its launch", e.Surface.ID)
	case lease.CheckSurface:
		c.tend(e.Surface.ID)
	case lease.TidySurface:
		c.tend(e.Surface.ID)
		must(!c.isRetained(e.Surface.ID), "10: a retained browser is left as it is", e.Surface.ID)
		for id, l := range c.open {
			must(l.Surface != e.Surface.ID, "6: a holder is cut off before its browser is tidied", id)
		}
	case lease.StopSurface:
		if s := c.surfaces[e.Surface.ID]; s == nil || !s.claimed && !s.resumed {
			c.firstStop(e.Surface, cause)
			must(stores(writes, e.Surface.ID, protocol.SurfaceStopping), "7: a stop claims its surface first", e.Surface.ID)
		}
		s := c.surfaces[e.Surface.ID]
		must(!s.stopInFlight, "7: a surface has one stop at a time", s.ID)
		s.claimed, s.stopInFlight = true, true
	case lease.ListSurfaces:
		must(c.listing == nil, "8: the sweep never overlaps itself")
		c.listing, c.listedAt, c.known = map[lease.SurfaceID]bool{}, c.now, map[lease.SurfaceID]bool{}
		for id, s := range c.surfaces {
			c.known[id] = true
			if s.started && s.startedIn < c.steps {
				c.listing[id] = true
			}
		}
	}
}

func stores(writes []lease.Write, id lease.SurfaceID, state string) bool {
	return slices.ContainsFunc(writes, func(w lease.Write) bool {
		put, ok := w.(lease.PutSurface)
		return ok && put.Surface.ID == id && put.Surface.State == state
	})
}

func (c *checker) start(record lease.SurfaceRecord) {
	must(len(c.surfaces) < c.rules.Browsers, "7: a place stays taken until its stop is confirmed", record.ID)
	must(!c.stopping, "13: a broker that is stopping starts nothing", record.ID)
	for _, s := range c.surfaces {
		must(s.ID != record.ID, "never twice: a surface's id", s.ID)
		must(record.Profile == "" || s.Profile != record.Profile, "12: a profile has one browser", record.ID, s.ID)
	}
	must(c.anyRequest((*request).wantsBrowser) || c.browserDemand[record.Headless], "11: no spare comes before a request of its kind", record.ID)
	c.surfaces[record.ID] = &surface{SurfaceRecord: record, launched: c.now}
	c.known[record.ID] = true
}

// launch is when a browser really begins, which is what counts across crashes.
func (c *checker) launch(record lease.SurfaceRecord) {
	for _, earlier := range c.world.launched {
		must(earlier.ID != record.ID, "a surface's id is never reused", record.ID)
	}
	for _, b := range c.world.browsers {
		must(record.Profile == "" || b.Profile != record.Profile || b.hidden, "12: two browsers never run on one profile", record.ID, b.ID)
	}
}

func (c *checker) tend(id lease.SurfaceID) {
	s := c.surfaces[id]
	must(s != nil && s.started && !s.claimed && !s.tending && !c.isLeased(id), "only an idle browser is checked or tidied", id)
	s.tending = true
}

// firstStop holds a stop to its reason.
func (c *checker) firstStop(record lease.SurfaceRecord, cause lease.Event) {
	s := c.surfaces[record.ID]
	if s == nil {
		listing, _ := cause.(lease.SurfacesListed)
		must(slices.ContainsFunc(listing.Surfaces, func(found lease.SurfaceRecord) bool { return found.ID == record.ID }),
			"8: a surface that has gone is sent no stop", record.ID)
		must(!c.known[record.ID], "8: a surface that went during a listing is no orphan", record.ID)
		must(record.Reason == lease.ReasonReconcile, "9: an orphan is stopped as one", record.ID)
		c.surfaces[record.ID] = &surface{SurfaceRecord: record}
		return
	}
	_, restoring := cause.(lease.Restore)
	_, byOperator := cause.(lease.EndSurface)
	unused := !c.isLeased(s.ID) && !s.retained && !c.rules.Fixed
	var right bool
	switch record.Reason {
	case lease.ReasonIdleTTL:
		right = c.isIdle(s) && c.now.Sub(s.idleSince) >= c.rules.IdleTTL
		must(c.listing == nil || c.now.Sub(c.listedAt) >= listPatience || c.anyRequest((*request).wantsBrowser), "8: reconciling comes before idle stops", s.ID)
	case lease.ReasonPressure:
		right = c.isIdle(s) && c.now.Sub(s.idleSince) < c.rules.IdleTTL && len(c.surfaces) >= c.rules.Browsers && c.anyRequest((*request).wantsBrowser)
		c.checkLeastRecent(s)
	case lease.ReasonReleased:
		right = unused && s.Profile == ""
	case lease.ReasonModeChange:
		right = unused && c.anyRequest(func(r *request) bool {
			return r.profile() == s.Profile && (r.Folder || r.Browser.Headless != s.Headless)
		})
	case lease.ReasonSurfaceFailed:
		right = s.unfit || !s.started && c.now.Sub(s.launched) >= c.rules.StartTimeout
	case lease.ReasonReconcile:
		right = restoring && !s.started
	case lease.ReasonOperator:
		right = s.unfit || byOperator && unused || c.stopping && !c.isLeased(s.ID)
	}
	must(right, "9: a stop has a reason, and it is true", s.ID, record.Reason)
}

func (c *checker) checkLeastRecent(victim *surface) {
	if victim.Profile == "" {
		return
	}
	for _, s := range c.surfaces {
		wanted := c.anyRequest(func(r *request) bool { return r.wantsBrowser() && r.profile() == s.Profile })
		if c.isIdle(s) && !wanted {
			must(s.Profile != "", "11: spares are reclaimed first", victim.ID, s.ID)
			must(!s.idleSince.Before(victim.idleSince), "8: the least recently used is reclaimed", victim.ID, s.ID)
		}
	}
}

func (c *checker) grantSurface(id lease.SurfaceID, r *request) {
	s := c.surfaces[id]
	must(s != nil && !s.claimed, "7: a claimed surface is never leased", id)
	must(s.started && !s.tending && !s.unfit, "a browser is handed out ready", id)
	b := c.world.browsers[id]
	must(b == nil || !b.untidy, "a holder never gets the last one's tabs", id)
	if c.rules.Fixed {
		s.retained = r.Browser.Retain
		return
	}
	must(s.Profile+s.CopyOf == r.Browser.Profile && s.Profile == r.profile() && s.Headless == r.Browser.Headless, "a browser is of the kind asked for", id)
	must(s.Profile != "" || b == nil || !b.used, "a throwaway serves one lease", id)
	c.browserDemand[s.Headless] = c.browserDemand[s.Headless] || r.Browser.Profile == ""
	if r.Browser.Retain && !s.retained {
		s.retained = true
		retained := 0
		for _, other := range c.surfaces {
			retained += count(other.retained && !other.claimed)
		}
		must(retained < c.rules.Browsers, "10: retention leaves one place", id)
	}
}

func (c *checker) checkSurfaces(status protocol.Status, writes []lease.Write) {
	must(len(status.Surfaces) == len(c.surfaces), "7: a surface is kept until it is confirmed gone, and no longer", keys(c.surfaces))
	for _, shown := range status.Surfaces {
		s := c.surfaces[lease.SurfaceID(shown.Surface)]
		must(s != nil && s.claimed == (shown.State == protocol.SurfaceStopping), "5: a claim is final", shown.Surface)
		must(s.claimed || !s.unfit && !s.resumed, "an unfit browser is stopped", s.ID)
		must(!s.claimed || s.stopInFlight || c.wakesBy(c.now.Add(30*time.Second)), "7: a failed stop is retried", s.ID)
		must(s.claimed || s.started || c.wakesBy(s.launched.Add(c.rules.StartTimeout)), "4: a start has a deadline", s.ID)
		must(c.wakesBy(c.now.Add(c.rules.SweepInterval)), "8: the sweep runs")
		if c.isIdle(s) && !c.anyRequest(func(r *request) bool { return r.wantsBrowser() && !r.shown(status) }) {
			deadline := s.idleSince.Add(c.rules.IdleTTL)
			must(c.wakesBy(deadline) || c.listing != nil && c.wakesBy(c.now.Add(listPatience)), "8: an idle browser is stopped on time", s.ID)
		}
	}
	for _, w := range writes {
		if drop, ok := w.(lease.DropSurface); ok {
			must(c.surfaces[drop.Surface.ID] == nil && drop.Surface.Reason != "", "9: a stop is stored once confirmed, with its reason", drop.Surface.ID)
		}
	}
}

func count(b bool) int {
	if b {
		return 1
	}
	return 0
}

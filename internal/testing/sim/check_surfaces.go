package sim

import (
	"slices"
	"strings"
	"time"

	"github.com/offstage-dev/offstage/internal/browser/spec"
	"github.com/offstage-dev/offstage/internal/lease"
	"github.com/offstage-dev/offstage/protocol"
)

// listTimeout is how long an idle stop may wait for a listing.
const listTimeout = 250 * time.Millisecond

// surface is a browser from its start until it is confirmed gone.
type surface struct {
	lease.SurfaceRecord
	launched, idleSince time.Time
	launchedIn          int // the step in which it began to start
	startedIn           int // the step in which it finished starting
	controllers         int // the people who are in control of it

	started, maintaining, retained bool
	unfit                          bool // it has failed, or an operator has asked for its end
	resumed                        bool // an earlier broker was stopping it
	claimed, stopInFlight          bool
	stopFailed                     bool

	stopsWith   string // the key of the hosted lease that it was granted to, if that lease's end must stop it
	parkedFor   string // the reason why its lease was parked
	hostedStart bool   // a hosted lease that is still starting may have taken it
}

func (c *checker) isRetained(id lease.SurfaceID) bool {
	return c.surfaces[id] != nil && c.surfaces[id].retained
}

func (c *checker) isLeased(id lease.SurfaceID) bool {
	return c.anyLease(func(g *grant) bool { return g.Surface == id })
}

func (c *checker) isIdle(s *surface) bool {
	return s.started && !s.claimed && !s.retained && !c.rules.Fixed && !c.isLeased(s.ID) && !s.controlled()
}

func (s *surface) controlled() bool { return s.controllers > 0 && !s.claimed }

func (c *checker) markUnfit(id lease.SurfaceID) {
	if s := c.surfaces[id]; s != nil {
		s.unfit = true
		for _, g := range c.leases {
			if g.Surface == id {
				c.loseBrowser(g)
			}
		}
		c.allowRetries()
	}
}

// allowRetries records that a browser has failed in a way that gives its request another try. The checker cannot see
// which request that is, so it marks all that are starting.
func (c *checker) allowRetries() {
	for _, r := range c.requests {
		r.retried = r.retried || !r.waiting
	}
}

// loseBrowser records that a lease's browser has failed. That ends the lease, unless it is on demand.
func (c *checker) loseBrowser(g *grant) {
	if g.lost = g.onDemand() && !g.revoked; !g.lost {
		c.revoke(g)
	}
}

func (c *checker) surfaceEvent(event lease.Event) {
	switch e := event.(type) {
	case lease.SurfaceStarted:
		if e.Err != nil && e.Interrupted {
			c.allowRetries()
		}
		if s := c.surfaces[e.Surface]; s == nil || s.claimed {
			return
		} else if s.unfit = e.Err != nil; c.now.Before(s.launched.Add(c.rules.StartTimeout)) {
			s.started, s.startedIn, s.idleSince = e.Err == nil, c.steps, c.now
		}
	case lease.SurfaceMaintained:
		if s := c.surfaces[e.Surface]; s != nil && !s.claimed {
			if s.maintaining = false; e.Err != nil {
				c.markUnfit(s.ID)
			}
		}
	case lease.Control:
		if s := c.surfaces[e.Surface]; s != nil && s.Profile != "" {
			s.controllers, s.idleSince = s.controllers+1-2*count(e.Done), c.now
		}
	case lease.SurfaceDied:
		c.markUnfit(e.Surface)
	case lease.EndSurface:
		c.endSurface(e)
	case lease.SurfaceStopped:
		s := c.surfaces[e.Surface]
		if s.stopInFlight, s.stopFailed = false, true; e.Err == nil {
			delete(c.surfaces, e.Surface)
		}
	case lease.SurfacesListed:
		for id := range c.listing {
			listed := slices.ContainsFunc(e.Surfaces, func(found lease.SurfaceRecord) bool { return found.ID == id })
			if s := c.surfaces[id]; s != nil && !s.claimed && !listed && e.Err == nil {
				c.markUnfit(id)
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
		c.maintain(e.Surface.ID)
	case lease.TidySurface:
		c.maintain(e.Surface.ID)
		must(!c.isRetained(e.Surface.ID), "10: a retained browser is left as it is", e.Surface.ID)
		for id, l := range c.open {
			must(l.Surface != e.Surface.ID, "6: a holder is cut off before its browser is tidied", id)
		}
	case lease.StopSurface:
		must(!c.isForeign(e.Surface.ID), "foreign: a browser is never stopped by another allocator", e.Surface.ID)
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
	must(!c.outage, "outage: no browser is started", record.ID)
	must(len(c.foreign) == 0, "foreign: no browser is started while one is set aside", record.ID)
	for _, s := range c.surfaces {
		must(s.ID != record.ID, "never twice: a surface's id", s.ID)
		must(record.Profile == "" || s.Profile != record.Profile, "12: a profile has one browser", record.ID, s.ID)
	}
	must(c.anyRequest((*request).wantsBrowser) || c.browserDemand[record.Spec], "11: no spare comes before a request of its kind", record.ID)
	c.surfaces[record.ID] = &surface{SurfaceRecord: record, launched: c.now, launchedIn: c.steps}
	c.known[record.ID] = true
}

// launch checks a browser at the moment when it really starts. These checks hold across crashes.
func (c *checker) launch(record lease.SurfaceRecord) {
	for _, earlier := range c.world.launched {
		must(earlier.ID != record.ID, "a surface's id is never reused", record.ID)
	}
	for _, b := range c.world.browsers {
		must(record.Profile == "" || b.Profile != record.Profile || b.hidden, "12: two browsers never run on one profile", record.ID, b.ID)
	}
}

func (c *checker) maintain(id lease.SurfaceID) {
	s := c.surfaces[id]
	must(s != nil && s.started && !s.claimed && !s.maintaining && !c.isLeased(id), "only an idle browser is checked or tidied", id)
	s.maintaining = true
}

// firstStop checks that the reason given for a browser's first stop is true.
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
	if s.parkedFor != "" && !s.retained {
		must(record.Reason == s.parkedFor, "parking: a parked browser's stop says why it was parked", s.ID, record.Reason)
		return
	}
	must(!s.controlled() || record.Reason != lease.ReasonIdleTTL && record.Reason != lease.ReasonPressure,
		"a browser that a person controls is not stopped for idleness or to make room", s.ID)
	switch record.Reason {
	case lease.ReasonIdleTTL:
		right = c.isIdle(s) && c.now.Sub(s.idleSince) >= c.rules.IdleTTL && !c.outage
		must(c.listing == nil || c.now.Sub(c.listedAt) >= listTimeout || c.anyRequest((*request).wantsBrowser), "8: reconciling comes before idle stops", s.ID)
	case lease.ReasonPressure:
		right = c.isIdle(s) && c.now.Sub(s.idleSince) < c.rules.IdleTTL && len(c.surfaces) >= c.rules.Browsers && c.anyRequest((*request).wantsBrowser)
		c.checkLeastRecent(s)
	case lease.ReasonReleased:
		right = unused && (s.Profile == "" || isPrivate(s.Profile) || s.stopsWith != "" || s.hostedStart)
	case lease.ReasonModeChange:
		right = unused && c.anyRequest(func(r *request) bool {
			return r.profile() == s.Profile && (r.ProfileOnly || r.browserSpec().Options != s.Options)
		})
		c.allowForRestart(s)
	case lease.ReasonSurfaceFailed:
		right = s.unfit || !s.started && c.now.Sub(s.launched) >= c.rules.StartTimeout
	case lease.ReasonReconcile:
		right = restoring && !s.started
	case lease.ReasonOperator:
		right = s.unfit || byOperator && unused && c.caller.Sees(userOf(s.Profile)) || c.stopping && !c.isLeased(s.ID)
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

// browserSpec is the browser that a request asks for, worked out for the options that the simulator uses.
func (r *request) browserSpec() spec.Spec {
	options := spec.Options{Headless: r.Browser.Headless, Locale: r.Browser.Locale, Confined: r.confined, Screen: strings.TrimSuffix(r.Screen, "x24")}
	return spec.Spec{Options: options, Env: r.Browser.Env}
}

func (c *checker) grantSurface(id lease.SurfaceID, r *request) {
	s := c.surfaces[id]
	must(s != nil && !s.claimed, "7: a claimed surface is never leased", id)
	must(s.started && !s.maintaining && !s.unfit, "a browser is handed out ready", id)
	b := c.world.browsers[id]
	must(b == nil || !b.untidy, "a holder never gets the last one's tabs", id)
	if c.rules.Fixed {
		s.retained = r.Browser.Retain
		return
	}
	must(s.Profile+s.CopyOf == r.Browser.Profile+r.copyOf && s.Profile == r.profile(), "a browser has the profile asked for", id)
	wanted := r.browserSpec()
	if s.Profile != "" {
		wanted.Env = s.Env // inherited variables never restart a profile's browser
	}
	if s.retained {
		wanted.Screen = s.Screen // a desktop's size never restarts a retained browser
	}
	must(s.Spec == wanted, "a browser is of the kind asked for", id)
	must(s.Profile != "" || b == nil || !b.used, "a throwaway serves one lease", id)
	c.browserDemand[s.Spec] = c.browserDemand[s.Spec] || r.Browser.Profile == ""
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
		must(s.claimed || s.parkedFor == "" || s.retained, "parking: a parked browser is stopped, unless it is retained", s.ID)
		must(!s.claimed || s.stopInFlight || c.wakesBy(c.now.Add(30*time.Second)), "7: a failed stop is retried", s.ID)
		must(s.claimed || s.started || c.wakesBy(s.launched.Add(c.rules.StartTimeout)), "4: a start has a deadline", s.ID)
		if restoring := c.steps == 1; restoring && (s.Profile != "" || c.rules.Fixed) {
			must(s.maintaining || s.claimed || s.retained || c.isLeased(s.ID), "an adopted idle browser is tidied", s.ID)
		}
		must(c.wakesBy(c.now.Add(c.rules.SweepInterval)), "8: the sweep runs")
		if c.isIdle(s) && !c.outage && !c.anyRequest(func(r *request) bool { return r.wantsBrowser() && !r.shown(status) }) {
			deadline := s.idleSince.Add(c.rules.IdleTTL)
			must(c.wakesBy(deadline) || c.listing != nil && c.wakesBy(c.now.Add(listTimeout)), "8: an idle browser is stopped on time", s.ID)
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

package sim

import (
	"slices"
	"time"

	"github.com/offstage-dev/offstage/internal/lease"
	"github.com/offstage-dev/offstage/protocol"
)

// request is one that has been neither granted nor refused.
type request struct {
	lease.Request
	arrival  int
	deadline time.Time
	tickets  int
	waiting  bool // status showed it as a waiter after the last step
	waited   bool // after any step
	setBack  bool // a browser may have failed it, so that it insists on a new one
}

func (r *request) wantsSlot() bool    { return r.Browser == nil || *r.Desktop || r.Ports > 0 }
func (r *request) wantsBrowser() bool { return r.Browser != nil && !r.Folder }
func (r *request) waits() bool        { return r.Wait || r.WaitMS > 0 }

// profile is the one that it wants to itself.
func (r *request) profile() string {
	if r.Browser == nil || r.Browser.Copy {
		return ""
	}
	return r.Browser.Profile
}

func (r *request) ahead(of *request) bool {
	if r.Priority != of.Priority {
		return of.Priority == protocol.Background
	}
	return r.arrival < of.arrival
}

// servedBy says whether r could have made do with what other was given.
func (r *request) servedBy(other *request) bool {
	return (!r.wantsSlot() || other.wantsSlot()) &&
		(r.Browser == nil || other.Browser != nil && *r.Browser == *other.Browser && r.Folder == other.Folder && !r.setBack)
}

func (r *request) shown(status protocol.Status) bool {
	return slices.ContainsFunc(status.Waiters, func(w protocol.Waiter) bool { return w.Tag == r.Tag })
}

func (c *checker) anyRequest(match func(*request) bool) bool {
	for _, r := range c.requests {
		if match(r) {
			return true
		}
	}
	return false
}

func (c *checker) overdue(r *request) bool { return !r.deadline.IsZero() && !r.deadline.After(c.now) }

func (c *checker) acquire(e lease.Acquire) {
	if c.stopping {
		c.expected[e.Ticket] = false
		return
	}
	if e.Key != "" {
		if c.anyLease(func(g *grant) bool { return g.Key == e.Key && !g.revoked }) {
			c.expected[e.Ticket] = true
			return
		}
		for _, first := range c.requests {
			if first.Key == e.Key {
				first.tickets++
				c.byTicket[e.Ticket] = first
				return
			}
		}
	}
	r := &request{Request: e.Request, arrival: c.steps, tickets: 1}
	if r.WaitMS > 0 {
		r.deadline = c.now.Add(time.Duration(r.WaitMS) * time.Millisecond)
	} else if r.Browser != nil {
		r.deadline = c.now.Add(c.rules.WaitTimeout)
	}
	c.requests[r.Tag], c.byTicket[e.Ticket] = r, r
	c.desktopDemand = c.desktopDemand || *r.Desktop
}

// canFollowCancel is false where nothing would show whether a keyed request
// was starting, and goes on, or was sitting out a stop, and is dropped.
func (c *checker) canFollowCancel(ticket lease.Ticket) bool {
	r := c.byTicket[ticket]
	return r == nil || r.Key == "" || r.tickets > 1 || r.Browser == nil || r.waited
}

// noteRefusal hears of the end of a request that may have nobody left to answer.
func (c *checker) noteRefusal(tag string) { delete(c.requests, tag) }

func (c *checker) answer(r *request, reply lease.Reply) {
	delete(c.byTicket, reply.Ticket)
	r.tickets--
	if reply.Err == nil {
		g := c.leases[reply.Lease.ID]
		must(g != nil && g.Tag == r.Tag, "a request is answered with its own lease", r.Tag)
		must(reply.Lease.Slot == g.Slot && slices.Equal(reply.Lease.Ports, g.Ports) && reply.Lease.Surface == g.Surface, "a grant names the lease's parts", g.ID)
		return
	}
	switch reply.Err.Code {
	case protocol.WaitTimeout:
		must(c.overdue(r), "4: a wait ends no sooner than its deadline", r.Tag)
	case protocol.Full:
		must(!r.waits() || len(r.Ancestors) > 0, "a request that waits is not told that the broker is full", r.Tag)
		c.refused = append(c.refused, r)
	case protocol.Cancelled:
		if r.Key != "" {
			return // it may go on, until a notice says otherwise
		}
	}
	delete(c.requests, r.Tag)
}

func (c *checker) checkQueue(status protocol.Status) {
	var waiters []*request
	for _, w := range status.Waiters {
		r := c.requests[w.Tag]
		must(r != nil && r.tickets > 0, "3: a waiter whose client has gone is dropped", w.Tag)
		must(r.waits(), "only a request that asks to, waits", r.Tag)
		must(r.deadline.IsZero() || c.wakesBy(r.deadline), "4: a wait ends on time", r.Tag)
		must(len(waiters) == 0 || waiters[len(waiters)-1].ahead(r), "3: status lists waiters in order", r.Tag)
		must(len(w.Lacks) > 0, "a waiter is told what it lacks", r.Tag)
		waiters = append(waiters, r)
	}
	var starting []*request // or sitting out a stop, unannounced
	for _, r := range c.requests {
		must(!r.waiting || !c.overdue(r), "8: an overdue waiter is expired, not promoted", r.Tag)
		if !slices.Contains(waiters, r) {
			starting = append(starting, r)
		}
	}
	for _, r := range starting {
		// One that wants a browser and has never waited may yet be sitting behind the others.
		if r.waiting || r.arrival == c.steps && r.Browser == nil {
			for _, w := range waiters {
				must(!w.waiting || !w.ahead(r) || !w.servedBy(r), "3: nobody overtakes a waiter", r.Tag, w.Tag)
			}
		}
	}
	for _, r := range waiters {
		must(!c.couldHave(r, c.rivals(r, starting, waiters), status, false), "3: a waiter is served as soon as it can be", r.Tag)
	}
	for _, r := range c.refused {
		must(!c.couldHave(r, c.rivals(r, starting, waiters), status, true), "2: a request gets full only where it would have to queue", r.Tag)
	}
	for _, r := range c.requests {
		r.waiting = slices.Contains(waiters, r)
		r.waited = r.waited || r.waiting
	}
}

// rivals are those that may have, or be promised, something that r wants.
func (c *checker) rivals(r *request, starting, waiters []*request) []*request {
	rivals := slices.Clone(starting)
	for _, w := range waiters {
		if w.ahead(r) && w.Browser != nil && !c.isHeld(w.profile()) { // a waiter for a busy profile holds up nobody
			rivals = append(rivals, w)
		}
	}
	return rivals
}

func (c *checker) isHeld(profile string) bool {
	return profile != "" && c.anyLease(func(g *grant) bool { return g.Profile == profile })
}

// couldHave says whether there is surely enough for r, even if each rival takes
// its share. With patience, what a stop in flight will free counts too.
func (c *checker) couldHave(r *request, rivals []*request, status protocol.Status, patience bool) bool {
	slots, places := c.rules.Max, c.rules.Browsers
	for _, g := range c.leases {
		slots -= count(g.Slot != 0 && g.Slot <= c.rules.Max)
	}
	for _, s := range status.Slots {
		slots -= count(s.State == protocol.SlotDirty)
	}
	for _, rival := range rivals {
		slots, places = slots-count(rival.wantsSlot()), places-count(rival.wantsBrowser())
		if r.profile() != "" && rival.profile() == r.profile() {
			return false
		}
	}
	if r.wantsSlot() && slots <= 0 || c.isHeld(r.profile()) {
		return false
	}

	var ownPlace, underWay bool
	for _, s := range c.surfaces {
		own, leaving := r.profile() != "" && s.Profile == r.profile(), s.claimed || !s.started
		if own && leaving && (s.stopFailed || !patience) {
			return false
		}
		ownPlace = ownPlace || own && s.retained && !s.claimed
		underWay = underWay || leaving && !s.stopFailed
		places -= count(s.stopFailed || !s.claimed && (c.isLeased(s.ID) || s.retained && !c.rules.Fixed))
	}
	room := c.rules.Browsers - len(c.surfaces) - len(rivals)
	return !r.wantsBrowser() || ownPlace || places > 0 && (patience || !underWay || room > 0)
}

package sim

import (
	"slices"
	"time"

	"github.com/offstage-dev/offstage/internal/lease"
	"github.com/offstage-dev/offstage/protocol"
)

// request is a lease request that has been neither granted nor refused.
type request struct {
	lease.Request
	user     string
	confined bool
	arrival  int
	deadline time.Time
	tickets  map[lease.Ticket]lease.ConnID
	waiting  bool // status showed it as a waiter after the last step
	waited   bool // status has shown it as a waiter at some point
	early    bool // it arrived while the broker may have been waiting for the previous broker's waiters
	retried  bool // a browser may have failed while starting for it, so it may insist on a new one

	unparks lease.ID // the parked lease that wants its browser
	copyOf  string   // the profile that its private profile begins as a copy of
}

func (r *request) wantsSlot() bool    { return r.Browser == nil || *r.Desktop || r.Ports > 0 }
func (r *request) wantsBrowser() bool { return r.Browser != nil && !r.ProfileOnly && !r.onDemand() }
func (r *request) onDemand() bool     { return r.Browser != nil && r.Browser.OnDemand }
func (r *request) waits() bool        { return r.Wait || r.WaitMS > 0 }

// profile returns the profile that r needs exclusively, or "".
func (r *request) profile() string {
	if r.Browser == nil || r.Browser.Copy || r.onDemand() {
		return ""
	}
	return r.Browser.Profile
}

// ahead reports whether r must be served before another request. Neither is ahead if two users must take turns.
func (r *request) ahead(of *request) bool {
	if r.Priority != of.Priority {
		return of.Priority == protocol.Background
	} else if r.user != of.user {
		return false
	}
	if r.Place != of.Place { // a waiter from an earlier broker comes before a newcomer
		return of.Place == 0 || r.Place != 0 && r.Place < of.Place
	}
	return r.arrival < of.arrival
}

// servedBy reports whether the resources that other was given would have satisfied r.
func (r *request) servedBy(other *request) bool {
	return (!r.wantsSlot() || other.wantsSlot()) &&
		(r.Browser == nil || other.Browser != nil && *r.Browser == *other.Browser && r.browserSpec() == other.browserSpec() &&
			r.ProfileOnly == other.ProfileOnly && !r.retried)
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

// refusal returns the code with which a request is refused on arrival, whatever is free, or "" if it is not.
func (c *checker) refusal(r *request) protocol.Code {
	switch {
	case c.callerIsRemoved():
		return protocol.Unauthorized
	case c.stopping:
		return protocol.Unavailable
	case r.Tag == invalidTag && !r.OtherNetwork:
		return protocol.BadRequest
	case !r.OtherNetwork && c.userRefusal(r) != "":
		return c.userRefusal(r)
	case r.OtherNetwork, c.rules.BrowsersOnly && r.wantsSlot():
		return protocol.Unsupported
	case c.outage, len(c.foreign) > 0 && r.wantsBrowser():
		return protocol.Unavailable
	case c.barred[r.Key]:
		return protocol.Cancelled
	}
	return ""
}

func (c *checker) acquire(e lease.Acquire) {
	r := &request{Request: e.Request, user: c.caller.Name, confined: c.confines(c.caller.Name)}
	if code := c.refusal(r); code != "" {
		c.expected[e.Ticket], c.codes[e.Ticket] = false, code
		return
	}
	if e.Key != "" {
		switch g, first := c.byKey(e.Key); {
		case g != nil:
			c.expected[e.Ticket] = g.Policy == e.Policy && g.Name == e.Name && len(g.Ports) == e.Ports
			return
		case first != nil && (first.Policy != e.Policy || first.Name != e.Name || first.Ports != e.Ports):
			c.expected[e.Ticket] = false
			return
		case first != nil:
			c.join(first, e.Ticket, 0)
			return
		}
	}
	switch {
	case e.Name != "" && c.reuseName(e):
	case r.onDemand() && !c.canLendOnDemand(r.Browser):
		c.expected[e.Ticket], c.codes[e.Ticket] = false, protocol.Unsupported
	default:
		c.submit(r, e.Ticket)
	}
}

func (c *checker) join(r *request, ticket lease.Ticket, conn lease.ConnID) {
	r.tickets[ticket], c.byTicket[ticket] = conn, r
}

func (c *checker) submit(r *request, ticket lease.Ticket) {
	r.arrival, r.early, r.tickets = c.steps, c.now.Before(c.awaitsUntil), map[lease.Ticket]lease.ConnID{}
	if r.WaitMS > 0 {
		r.deadline = c.now.Add(time.Duration(r.WaitMS) * time.Millisecond)
	} else if r.Browser != nil {
		r.deadline = c.now.Add(c.rules.WaitTimeout)
	}
	c.requests[r.Tag] = r
	c.join(r, ticket, r.Conn)
	c.desktopDemand = c.desktopDemand || *r.Desktop
}

// canFollowCancel reports whether the checker can predict the result of cancelling the ticket. It cannot when
// nothing shows whether a request with a key, or for a parked lease, is starting, in which case it continues, or is
// waiting for a stop, a restart or the end of an outage, in which case it is dropped.
func (c *checker) canFollowCancel(ticket lease.Ticket) bool {
	r := c.byTicket[ticket]
	return r == nil || !r.outlivesClient() || len(r.tickets) > 1 || r.Browser == nil && !r.early && !c.outage || r.waited
}

func (r *request) outlivesClient() bool { return r.Key != "" || r.unparks != 0 }

// noteRefusal records that a request was refused. The request may have no ticket left to answer.
func (c *checker) noteRefusal(tag string) { delete(c.requests, tag) }

func (c *checker) answer(r *request, reply lease.Reply) {
	delete(c.byTicket, reply.Ticket)
	delete(r.tickets, reply.Ticket)
	if reply.Err == nil {
		g := c.leases[reply.Lease.ID]
		must(g != nil && g.Tag == r.Tag, "a request is answered with its own lease", r.Tag)
		must(reply.Lease.Slot == g.Slot && slices.Equal(reply.Lease.Ports, g.Ports) && reply.Lease.Surface == g.Surface, "a grant names the lease's parts", g.ID)
		if s := c.surfaces[g.Surface]; s != nil && s.Locale != "" {
			must(slices.Contains(reply.Lease.Warnings, s.Locale), "a holder gets its browser's warning", g.ID)
		}
		return
	}
	c.checkWords(r.user, reply.Err.Message)
	switch reply.Err.Code {
	case protocol.WaitTimeout:
		must(c.overdue(r), "4: a wait ends no sooner than its deadline", r.Tag)
	case protocol.Full:
		must(!r.waits() || len(r.Ancestors) > 0 || c.mayFindProfileHeld(r), "a request that waits is not told that the broker is full", r.Tag)
		c.refused = append(c.refused, r)
	case protocol.Cancelled:
		if r.outlivesClient() || len(r.tickets) > 0 {
			return // the request may continue, until a notice says that it was refused
		}
	}
	delete(c.requests, r.Tag)
}

func (c *checker) checkQueue(status protocol.Status) {
	var waiters []*request
	for _, w := range status.Waiters {
		r := c.requests[w.Tag]
		must(r != nil && len(r.tickets) > 0, "3: a waiter whose client has gone is dropped", w.Tag)
		must(r.waits(), "only a request that asks to, waits", r.Tag)
		must(r.deadline.IsZero() || c.wakesBy(r.deadline), "4: a wait ends on time", r.Tag)
		must(!slices.ContainsFunc(waiters, r.ahead), "3: status lists waiters in order", r.Tag)
		must(len(w.Lacks) > 0 || c.outage, "a waiter is told what it lacks", r.Tag)
		must(r.waited || !r.Hosted || !c.isHeld(r.profile()), "hosted: a request does not wait for a profile that is held", r.Tag)
		waiters = append(waiters, r)
	}
	var starting []*request // includes those that wait for a stop without being announced
	for _, r := range c.requests {
		must(!r.waiting || !c.overdue(r), "8: an overdue waiter is expired, not promoted", r.Tag)
		if !slices.Contains(waiters, r) {
			starting = append(starting, r)
		}
	}
	for _, r := range starting {
		must(!c.outage || !r.waiting, "outage: waiters keep their places", r.Tag)
		// A request that wants a browser and has never waited may still be queued behind the others, with a reservation.
		if r.waiting || r.arrival == c.steps && r.Browser == nil {
			for _, w := range waiters {
				must(!w.waiting || !w.ahead(r) || !w.servedBy(r) || w.user != r.user && c.mayBeAtCap(w, c.allRequests()), "3: nobody overtakes a waiter", r.Tag, w.Tag)
			}
		}
	}
	c.checkUnannounced(starting)
	c.checkTurns(waiters)
	for _, r := range waiters {
		must(c.outage || !c.couldHave(r, c.rivals(r, starting, waiters), status, false), "3: a waiter is served as soon as it can be", r.Tag)
	}
	for _, r := range c.refused {
		must(!c.couldHave(r, c.rivals(r, starting, waiters), status, true), "2: a request gets full only where it would have to queue", r.Tag)
	}
	for _, r := range c.requests {
		r.waiting = slices.Contains(waiters, r)
		r.waited = r.waited || r.waiting
	}
}

// checkUnannounced checks the requests that status does not show as waiters. Each one that wants a browser must
// have its own, or be waiting for a stop that has not failed.
func (c *checker) checkUnannounced(starting []*request) {
	if c.outage || c.now.Before(c.awaitsUntil) {
		return
	}
	spare := 0
	for _, s := range c.surfaces {
		spare += count(!s.stopFailed && (s.claimed || !c.isLeased(s.ID)))
	}
	for _, r := range starting {
		spare -= count(r.wantsBrowser())
		must(spare >= 0, "7: a request waits unannounced only for a start, or for a stop that has not failed", r.Tag)
	}
}

// rivals returns the requests that may have taken or reserved something that r wants.
func (c *checker) rivals(r *request, starting, waiters []*request) []*request {
	rivals := slices.Clone(starting)
	for _, w := range waiters {
		blocksNobody := c.isHeld(w.profile()) || w.wantsBrowser() && c.isAtCap(w.user) && !c.ownsBrowser(w)
		if w != r && !r.ahead(w) && w.Browser != nil && !blocksNobody {
			rivals = append(rivals, w)
		}
	}
	return rivals
}

func (c *checker) isHeld(profile string) bool {
	return profile != "" && c.anyLease(func(g *grant) bool { return g.Profile == profile })
}

// couldHave reports whether there are certainly enough resources for r, even if each rival takes its share. If
// countStops is true, the resources that a stop in flight will free count too.
func (c *checker) couldHave(r *request, rivals []*request, status protocol.Status, countStops bool) bool {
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
	if r.wantsSlot() && slots <= 0 || c.isHeld(r.profile()) || c.mayBeAtCap(r, rivals) && !c.ownsBrowser(r) {
		return false
	}

	var ownsCapacity, underWay bool
	for _, s := range c.surfaces {
		own, leaving := r.profile() != "" && s.Profile == r.profile(), s.claimed || !s.started
		if own && leaving && (s.stopFailed || !countStops) {
			return false
		}
		ownsCapacity = ownsCapacity || own && (s.retained && !s.claimed || s.controlled())
		underWay = underWay || leaving && !s.stopFailed
		places -= count(s.stopFailed || !s.claimed && (c.isLeased(s.ID) || s.controlled() || s.retained && !c.rules.Fixed))
	}
	room := c.rules.Browsers - len(c.surfaces) - len(rivals)
	return !r.wantsBrowser() || ownsCapacity || places > 0 && (countStops || !underWay || room > 0)
}

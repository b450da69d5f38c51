package sim

import (
	"time"

	"github.com/offstage-dev/offstage/internal/browser/spec"
	"github.com/offstage-dev/offstage/internal/lease"
	"github.com/offstage-dev/offstage/protocol"
)

// checker derives the expected state from events and effects alone, and compares the machine's replies and
// status with it. The numbers in its messages refer to the design's rules.
type checker struct {
	world   *world
	told    map[lease.ID]*promise      // what clients have been told, by any broker
	origins map[lease.ID]lease.Request // the request that each lease was granted to
	// places holds the queue places that the current broker has given to waiters, and oldPlaces holds those that
	// earlier brokers gave.
	places, oldPlaces []int64
	barsTold          []string          // the keys whose bars have been acknowledged
	forgotten         []lease.SurfaceID // the foreign browsers whose ends have been acknowledged
	usersTold         map[string]bool   // by hash, whether a user's addition or removal was the last to be acknowledged
	removed           []lease.Caller
	stable            stablePorts
	brokerState
}

// brokerState is what the checker knows about the current broker.
type brokerState struct {
	rules    lease.Config
	now      time.Time
	steps    int
	wake     time.Time
	stopping bool
	// awaitsUntil is the time by which the broker must have stopped waiting for the previous broker's waiters.
	awaitsUntil time.Time

	unanswered      map[lease.Ticket]bool
	expected        map[lease.Ticket]bool          // the replies due in this step; true if the reply must be a success
	codes           map[lease.Ticket]protocol.Code // the codes of some of the failures that are due
	ends            map[lease.Ticket]*awaitedEnd
	shutdownTickets map[lease.Ticket]bool
	requests        map[string]*request // by tag
	byTicket        map[lease.Ticket]*request
	refused         []*request // the requests refused as full in this step

	leases    map[lease.ID]*grant
	open      map[lease.ID]lease.Record
	watchable map[lease.ID]bool // the leases that may have viewers
	working   map[string]bool   // desktops being prepared or cleared

	surfaces map[lease.SurfaceID]*surface
	listing  map[lease.SurfaceID]bool // the browsers that the listing in flight must include, or nil
	listedAt time.Time                // when the latest listing was requested
	known    map[lease.SurfaceID]bool // every browser that has existed since listedAt

	desktopDemand bool
	browserDemand map[spec.Spec]bool

	barred map[string]bool

	users     map[string]lease.User // includes the owner
	caller    lease.Caller          // who sent this step's event
	denialDue string                // the user who was removed in this step
	waits     map[rotation]*wait

	asks    []*ask                           // oldest first
	answers map[lease.Ticket]protocol.Answer // the answers that this step must deliver

	outage    bool
	graceEnd  time.Time // zero if there is no outage, except in the step that ends one
	suspended map[lease.ID]bool

	foreign     map[lease.SurfaceID]lease.SurfaceRecord
	dropsDue    map[lease.SurfaceID]bool // the foreign browsers that this step must forget
	problemsDue int                      // how many foreign browsers this step must report
}

func newChecker(w *world) checker {
	return checker{world: w, told: map[lease.ID]*promise{}, origins: map[lease.ID]lease.Request{}, usersTold: map[string]bool{}}
}

func (c *checker) newBroker(rules lease.Config) {
	c.places, c.oldPlaces = nil, append(c.oldPlaces, c.places...)
	c.brokerState = brokerState{
		rules: rules, unanswered: map[lease.Ticket]bool{}, expected: map[lease.Ticket]bool{}, shutdownTickets: map[lease.Ticket]bool{},
		requests: map[string]*request{}, byTicket: map[lease.Ticket]*request{},
		leases: map[lease.ID]*grant{}, open: map[lease.ID]lease.Record{}, watchable: map[lease.ID]bool{}, working: map[string]bool{},
		surfaces: map[lease.SurfaceID]*surface{}, known: map[lease.SurfaceID]bool{}, browserDemand: map[spec.Spec]bool{},
		barred: map[string]bool{}, codes: map[lease.Ticket]protocol.Code{}, ends: map[lease.Ticket]*awaitedEnd{}, suspended: map[lease.ID]bool{},
		foreign: map[lease.SurfaceID]lease.SurfaceRecord{}, dropsDue: map[lease.SurfaceID]bool{}, answers: map[lease.Ticket]protocol.Answer{},
		users: map[string]lease.User{"": {}},
	}
}

func (c *checker) asked(ticket lease.Ticket) { c.unanswered[ticket] = true }

// needsTickBefore reports whether a due Tick must be sent before the event. That is so for a listing, an Acquire
// with a key or a name, a Connect, a RemoveUser and an EndSurface with IfIdle, because the checker cannot tell their effects from
// those of a deadline in the same step. Any other event may arrive while a deadline is overdue.
func (c *checker) needsTickBefore(event lease.Event, now time.Time) bool {
	if as, ok := event.(lease.As); ok {
		event = as.Event
	}
	_, removes := event.(lease.RemoveUser)
	acquire, _ := event.(lease.Acquire)
	_, listed := event.(lease.SurfacesListed)
	end, _ := event.(lease.EndSurface)
	_, connects := event.(lease.Connect)
	return (listed || acquire.Key != "" || acquire.Name != "" || connects || end.IfIdle || removes) && c.wakesBy(now)
}

func (c *checker) step(now time.Time, event lease.Event, out lease.Output, status protocol.Status) {
	c.now, c.wake, c.refused = now, out.Wake, c.refused[:0]
	c.steps++
	event = c.translate(event)
	if restore, ok := event.(lease.Restore); ok && restore.Counters["waiters"] > 0 {
		c.awaitsUntil = now.Add(5 * time.Second)
	}
	c.touchBusy()
	c.expireAsks()
	c.expireTTLs()
	c.userEvent(event)
	c.clientEvent(event)
	c.helpEvent(event)
	c.surfaceEvent(event)
	switch e := event.(type) {
	case lease.Restore:
		c.restore(e)
	case lease.Outage:
		c.outageEvent(e)
	case lease.Opened:
		if l, ok := c.open[e.Lease]; ok && e.Err == nil {
			l.CDPPort = e.CDPPort
			c.open[e.Lease] = l
		}
	case lease.StateSaved:
		c.stateSaved(e)
	case lease.DesktopLost:
		c.loseDesktop(e.Name)
	case lease.DesktopPrepared:
		delete(c.working, e.Name)
	case lease.DesktopChecked:
		delete(c.working, e.Name)
	case lease.DesktopStopped:
		delete(c.working, e.Name)
	case lease.DesktopCleared:
		delete(c.working, e.Name)
	}
	c.endUnkept()

	for _, effect := range out.Effects {
		c.effect(effect, event, out.Writes)
	}
	must(len(c.expected) == 0, "an answer that need not wait comes at once", c.expected)
	c.checkLeases(status, out)
	c.checkSurfaces(status, out.Writes)
	c.checkQueue(status)
	c.checkOnDemand(status)
	c.checkParking(status)
	c.checkOpen(out.Writes)
	c.checkHelp(status, event, out.Effects)
	c.checkUsers()
	c.checkCaps()
	c.checkAccess()
	c.checkTrees()
	c.checkHosted()
	c.checkOutage()
	c.checkForeign(out)
	c.checkStablePorts(event, out)
}

func (c *checker) effect(effect lease.Effect, cause lease.Event, writes []lease.Write) {
	switch e := effect.(type) {
	case lease.Reply:
		c.reply(e)
		c.answerEnd(e, cause)
		c.deliverAnswer(e)
	case lease.DenyUser:
		c.denyUser(e.Name)
	case lease.Notice:
		switch c.checkNotice(e.Event); {
		case e.Event.Event == protocol.EventGranted && e.Event.Reason == "":
			c.grant(lease.ID(e.Event.Lease))
		case e.Event.Event == protocol.EventRefused:
			c.noteRefusal(e.Event.Tag)
		case e.Event.Place != 0:
			c.places = append(c.places, e.Event.Place)
		}
	case lease.Open:
		c.reopen(e.Lease)
		c.open[e.Lease.ID] = e.Lease
	case lease.CutOff:
		c.cutOff(e.Lease)
	case lease.EndViewers:
		c.endViewers(e)
	case lease.SaveState:
		c.saveState(e)
	case lease.Park:
		c.park(e, cause)
	case lease.Unpark:
		c.unpark(e)
	case lease.EraseProfile:
		c.decideToErase(e.Name)
	case lease.Suspend:
		c.suspend(e.Lease)
	case lease.EndStrays:
		c.endStrays(e, cause)
	case lease.Close:
		must(c.leases[e.Lease] == nil, "6: a live lease's addresses stay open", e.Lease)
		must(!c.watchable[e.Lease], "6: viewers are disconnected before a lease's parts are reused", e.Lease)
		delete(c.open, e.Lease)
		delete(c.suspended, e.Lease)
	case lease.Unwatch:
		must(!c.anyLease(func(g *grant) bool { return g.holds[e.Process.PID].PID != 0 }), "1: a keeper stays watched", e.Process.PID)
	case lease.EndTree:
		exited, _ := cause.(lease.Exited) // an overdue idle timeout comes before the news that the shim has gone
		must(exited.Process == e.Shim || c.anyLease(func(g *grant) bool { return g.revoked && g.holds[e.Shim.PID].Shim }),
			"15: we end only what we started", e.Shim.PID)
	case lease.PrepareDesktop:
		c.workOnDesktop(e.Name)
		must(c.world.desktops[e.Name] != nil || c.desktopDemand, "11: no desktop is made before one is asked for", e.Name)
	case lease.CheckDesktop:
		c.workOnDesktop(e.Name)
	case lease.StopDesktop:
		c.workOnDesktop(e.Name)
		must(c.rules.Scrubs, "11: a Win32 desktop never lapses", e.Name)
	case lease.ClearDesktop:
		c.workOnDesktop(e.Name)
	case lease.DropDesktop:
		must(!c.anyLease(func(g *grant) bool { return g.Desktop == e.Name }), "a leased desktop is not dropped", e.Name)
	default:
		c.surfaceEffect(effect, cause, writes)
	}
}

func (c *checker) workOnDesktop(name string) {
	must(!c.anyLease(func(g *grant) bool { return g.Desktop == name }), "a leased desktop is left alone", name)
	must(!c.working[name], "one thing is done to a desktop at a time", name)
	c.working[name] = true
}

func (c *checker) reply(r lease.Reply) {
	must(c.unanswered[r.Ticket], "a ticket is answered once", r.Ticket)
	delete(c.unanswered, r.Ticket)
	if success, known := c.expected[r.Ticket]; known {
		must(success == (r.Err == nil), "1: only a live lease's own keeper can act on it", r.Ticket, r.Err)
		delete(c.expected, r.Ticket)
	} else if r.Err != nil {
		must(r.Err.Code != protocol.Cancelled, "a request is cancelled only for a client that has withdrawn it", r.Ticket)
	}
	if code, known := c.codes[r.Ticket]; known {
		must(r.Err.Code == code, "a refusal has the code of its cause", r.Ticket, r.Err)
		delete(c.codes, r.Ticket)
	}
	must(r.Durable || !r.Granted, "5: a grant is stored before it is sent", r.Ticket)
	if c.shutdownTickets[r.Ticket] {
		must(len(c.leases)+len(c.surfaces) == 0, "13: stop is answered when nothing is left")
		must((r.Err != nil) == (len(c.foreign) > 0), "foreign: stop fails if it leaves a browser running", r.Err)
	}
	if request := c.byTicket[r.Ticket]; request != nil {
		c.answer(request, r)
	}
}

// wakesBy reports whether the machine has asked for a Tick at or before the deadline.
func (c *checker) wakesBy(deadline time.Time) bool {
	return !c.wake.IsZero() && !c.wake.After(deadline)
}

func (c *checker) drained() bool {
	return len(c.unanswered)+len(c.requests)+len(c.leases)+len(c.foreign) == 0 && !c.stopping && !c.outage
}

func (c *checker) atRest() bool {
	for id := range c.world.browsers {
		if c.surfaces[id] == nil {
			return false
		}
	}
	for _, s := range c.surfaces {
		if s.claimed || !s.retained && !c.rules.Fixed {
			return false
		}
	}
	return len(c.surfaces) > 0 || c.wake.IsZero() // a machine with no browsers must not poll
}

func (c *checker) nothingRemains(stored lease.Stored) {
	must(len(c.world.browsers) == 0, "no browser remains", keys(c.world.browsers))
	must(len(c.open) == 0, "no lease's folder remains", keys(c.open))
	must(len(stored.Leases)+len(stored.Surfaces) == 0, "nothing remains in the store", stored)
}

package sim

import (
	"time"

	"github.com/offstage-dev/offstage/internal/lease"
	"github.com/offstage-dev/offstage/protocol"
)

// checker works out from events and effects alone what must be so, and holds the
// machine's answers and status to that. Numbers in its messages are the design's rules.
type checker struct {
	world *world
	told  map[lease.ID]*promise // what clients have been told, by any broker
	life
}

// life is what the checker knows of the present broker.
type life struct {
	rules    lease.Config
	now      time.Time
	steps    int
	wake     time.Time
	stopping bool

	unanswered map[lease.Ticket]bool
	expected   map[lease.Ticket]bool // whether an answer due in this step is to be a success
	stoppers   map[lease.Ticket]bool
	requests   map[string]*request // by tag
	byTicket   map[lease.Ticket]*request
	refused    []*request // as full, in this step

	leases  map[lease.ID]*grant
	open    map[lease.ID]lease.Record
	working map[string]bool // desktops being prepared or cleared

	surfaces map[lease.SurfaceID]*surface
	listing  map[lease.SurfaceID]bool // what the listing in flight must have, or nil
	listedAt time.Time                // when the latest was asked for
	known    map[lease.SurfaceID]bool // every surface that there has been since

	desktopDemand bool
	browserDemand map[bool]bool // by whether headless
}

func newChecker(w *world) checker { return checker{world: w, told: map[lease.ID]*promise{}} }

func (c *checker) newBroker(rules lease.Config) {
	c.life = life{
		rules: rules, unanswered: map[lease.Ticket]bool{}, expected: map[lease.Ticket]bool{}, stoppers: map[lease.Ticket]bool{},
		requests: map[string]*request{}, byTicket: map[lease.Ticket]*request{},
		leases: map[lease.ID]*grant{}, open: map[lease.ID]lease.Record{}, working: map[string]bool{},
		surfaces: map[lease.SurfaceID]*surface{}, known: map[lease.SurfaceID]bool{}, browserDemand: map[bool]bool{},
	}
}

func (c *checker) asked(ticket lease.Ticket) { c.unanswered[ticket] = true }

// needsTickBefore is true of the two events whose effects cannot be told from
// those of a deadline in the same step. Any other may find something overdue.
func (c *checker) needsTickBefore(event lease.Event, now time.Time) bool {
	acquire, _ := event.(lease.Acquire)
	_, listed := event.(lease.SurfacesListed)
	return (listed || acquire.Key != "") && c.wakesBy(now)
}

func (c *checker) step(now time.Time, event lease.Event, out lease.Output, status protocol.Status) {
	c.now, c.wake, c.refused = now, out.Wake, c.refused[:0]
	c.steps++
	c.expireTTLs()
	c.clientEvent(event)
	c.surfaceEvent(event)
	switch e := event.(type) {
	case lease.Restore:
		c.restore(e)
	case lease.DesktopPrepared:
		delete(c.working, e.Name)
	case lease.DesktopCleared:
		delete(c.working, e.Name)
	}
	c.endUnkept()

	for _, effect := range out.Effects {
		c.effect(effect, event, out.Writes)
	}
	must(len(c.expected) == 0, "an answer that need not wait comes at once", c.expected)
	c.checkLeases(status, out.Effects)
	c.checkSurfaces(status, out.Writes)
	c.checkQueue(status)
}

func (c *checker) effect(effect lease.Effect, cause lease.Event, writes []lease.Write) {
	switch e := effect.(type) {
	case lease.Reply:
		c.reply(e)
	case lease.Notice:
		if e.Event.Event == protocol.EventGranted && e.Event.Reason == "" {
			c.grant(lease.ID(e.Event.Lease))
		} else if e.Event.Event == protocol.EventRefused {
			c.noteRefusal(e.Event.Tag)
		}
	case lease.Open:
		c.open[e.Lease.ID] = e.Lease
	case lease.Close:
		must(c.leases[e.Lease] == nil, "6: a live lease's addresses stay open", e.Lease)
		delete(c.open, e.Lease)
	case lease.Unwatch:
		must(!c.anyLease(func(g *grant) bool { return g.holds[e.Process.PID].PID != 0 }), "1: a keeper stays watched", e.Process.PID)
	case lease.EndTree:
		must(c.anyLease(func(g *grant) bool { return g.revoked && g.holds[e.Shim.PID].Shim }), "15: we end only what we started", e.Shim.PID)
	case lease.PrepareDesktop:
		c.workOnDesktop(e.Name)
		must(c.world.desktops[e.Name] != nil || c.desktopDemand, "11: no desktop is made before one is asked for", e.Name)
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
	}
	if c.stoppers[r.Ticket] {
		must(len(c.leases)+len(c.surfaces) == 0, "13: stop is answered when nothing is left")
	}
	if request := c.byTicket[r.Ticket]; request != nil {
		c.answer(request, r)
	}
}

// wakesBy says whether the machine has asked for a tick in time for a deadline.
func (c *checker) wakesBy(deadline time.Time) bool {
	return !c.wake.IsZero() && !c.wake.After(deadline)
}

func (c *checker) drained() bool {
	return len(c.unanswered)+len(c.requests)+len(c.leases) == 0 && !c.stopping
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
	return len(c.surfaces) > 0 || c.wake.IsZero() // with nothing to watch over, it does not poll
}

func (c *checker) nothingRemains(stored lease.Stored) {
	must(len(c.world.browsers) == 0, "no browser remains", keys(c.world.browsers))
	must(len(c.open) == 0, "no lease's folder remains", keys(c.open))
	must(len(stored.Leases)+len(stored.Surfaces) == 0, "nothing remains in the store", stored)
}

package lease

import (
	"maps"
	"slices"
	"time"

	"github.com/offstage-dev/offstage/protocol"
)

// ErrStopping refuses whatever is asked of a broker that is stopping.
var ErrStopping = protocol.Errorf(protocol.Unavailable, "the broker is stopping")

var errGone = protocol.Errorf(protocol.Cancelled, "its client has gone")

// asker is a request on its way to a lease: queued, or admitted and starting.
type asker struct {
	Request
	needs
	tickets []Ticket // more than one when a Key was repeated
	lease   *lease   // nil while queued

	arrival   uint64
	queued    bool
	sitting   bool     // it is queued, but has only a start or a stop to sit out
	inside    []*lease // those whose command it comes from
	deadline  time.Time
	alarm     alarm
	announced bool
	retried   bool // an idle surface has already failed it
}

func (a *asker) waits() bool { return a.Wait || a.WaitMS > 0 }

func (a *asker) audience() []ConnID { return []ConnID{a.Conn} }

// claims are what one connection has and wants.
type claims struct {
	askers map[uint64]*asker // by arrival
	leases map[ID]*lease
}

func (m *Machine) claimsOf(conn ConnID) *claims {
	c := m.conns[conn]
	if c == nil {
		c = &claims{askers: map[uint64]*asker{}, leases: map[ID]*lease{}}
		m.conns[conn] = c
	}
	return c
}

func (e Acquire) apply(m *Machine) {
	n, err := e.check()
	switch {
	case m.stopping:
		err = ErrStopping
	case err != nil:
	case m.cfg.BrowsersOnly && n.slot:
		err = protocol.Errorf(protocol.Unsupported, "the kubernetes allocator lends browsers only: slots, desktops and ports belong to one machine")
	case m.outage != nil:
		err = m.outage
	case n.browser && len(m.pool.foreign) > 0:
		err = m.checkForeign()
	case m.bars.keys[e.Key]:
		err = errDismissed
	case m.keys[e.Key] != nil:
		m.repeat(m.keys[e.Key], e.Ticket, n)
		return
	case m.cfg.Fixed && n.copyOf != "":
		err = protocol.Errorf(protocol.Unsupported, "the static allocator has one browser, and cannot copy a profile")
	case n.retain && !m.cfg.Fixed:
		err = m.checkReserve(n.profile)
	}
	if err != nil {
		m.answer(err, e.Ticket)
		return
	}

	m.queue.arrivals++
	a := &asker{Request: e.Request, needs: n, tickets: []Ticket{e.Ticket}, arrival: m.queue.arrivals}
	if a.WaitMS > 0 {
		a.deadline = m.now.Add(time.Duration(a.WaitMS) * time.Millisecond)
	} else if a.Browser != nil {
		a.deadline = m.now.Add(m.cfg.WaitTimeout)
	}
	a.inside = m.enclosing(a.Ancestors)
	m.tickets[e.Ticket] = a
	m.countRetainer(a, 1)
	if a.Key != "" {
		m.keys[a.Key] = a
	}
	if a.Conn != 0 {
		m.claimsOf(a.Conn).askers[a.arrival] = a
	}
	m.enqueue(a)
}

// repeat joins a request to the earlier one with its Key.
func (m *Machine) repeat(first *asker, ticket Ticket, n needs) {
	asked := first.fingerprint()
	if first.lease != nil {
		asked = first.lease.Asked
	}
	switch {
	case asked != n.fingerprint():
		m.answer(protocol.Errorf(protocol.BadRequest, "that key was used for a different request"), ticket)
	case first.lease != nil && first.lease.live:
		m.emit(Reply{Ticket: ticket, Lease: new(first.lease.Record), Durable: true})
	default:
		first.tickets = append(first.tickets, ticket)
		m.tickets[ticket] = first
	}
}

func (e Cancel) apply(m *Machine) {
	a := m.tickets[e.Ticket]
	if a == nil {
		return
	}
	cancelled := protocol.Errorf(protocol.Cancelled, "the request was withdrawn")
	// A keyed start goes on with nobody waiting: its asker will repeat it, or its TTL will end it.
	if len(a.tickets) == 1 && (a.Key == "" || a.lease == nil) {
		m.refuse(a, cancelled)
		return
	}
	a.tickets = slices.DeleteFunc(a.tickets, func(t Ticket) bool { return t == e.Ticket })
	delete(m.tickets, e.Ticket)
	m.answer(cancelled, e.Ticket)
}

func (e Disconnect) apply(m *Machine) {
	c := m.conns[e.Conn]
	if c == nil {
		return
	}
	for _, a := range inOrder(c.askers) {
		m.refuse(a, errGone)
	}
	for _, l := range inOrder(c.leases) {
		m.dropConn(l, e.Conn, ReasonDisconnected)
	}
	delete(m.conns, e.Conn)
}

// refuse ends a request, and frees whatever was reserved for it.
func (m *Machine) refuse(a *asker, err *protocol.Error) {
	if a.announced || a.lease != nil {
		m.announce(protocol.Event{Event: protocol.EventRefused, Tag: a.Tag, Reason: string(err.Code)}, a.audience(),
			"%s was not served: %s", describe("a request", a.Tag), err.Message)
	}
	if a.lease != nil {
		m.free(a.lease)
	}
	m.dequeue(a)
	delete(m.keys, a.Key)
	m.answer(err, m.retire(a)...)
}

// retire forgets a request that is about to be answered, and returns its tickets.
func (m *Machine) retire(a *asker) []Ticket {
	for _, ticket := range a.tickets {
		delete(m.tickets, ticket)
	}
	if c := m.conns[a.Conn]; c != nil {
		delete(c.askers, a.arrival)
	}
	m.countRetainer(a, -1)
	return a.tickets
}

// requeue takes back an admission whose slot or surface proved unfit. The
// request keeps its place and its deadline.
func (m *Machine) requeue(a *asker) {
	if len(a.tickets) == 0 { // a keyed start that was going on for nobody
		m.refuse(a, errGone)
		return
	}
	m.free(a.lease)
	a.lease = nil
	m.enqueue(a)
}

// inOrder lists a map's values by key, so that a history replays exactly.
func inOrder[K ~int64 | ~uint64, V any](byKey map[K]V) []V {
	values := make([]V, 0, len(byKey))
	for _, key := range slices.Sorted(maps.Keys(byKey)) {
		values = append(values, byKey[key])
	}
	return values
}

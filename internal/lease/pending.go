package lease

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/offstage-dev/offstage/internal/lease/wording"
	"github.com/offstage-dev/offstage/protocol"
)

// ErrStopping is the error for any request to a broker that is stopping.
var ErrStopping = wording.Stopping

// request is a lease request that has not been granted or refused yet. It is either queued, or admitted and
// waiting for its lease to start.
type request struct {
	Request
	needs
	user    *user
	tickets []Ticket // more than one if it was repeated, or if several connections wait for one browser
	// reopeners has the connection of each ticket that asked for the same open lease after the first.
	reopeners map[Ticket]ConnID
	lease     *lease // nil while queued
	// unparks is the on-demand lease that made this request. The request's own lease then only stands in for that
	// one while the browser starts: it has the same id, and is not in Machine.leases.
	unparks *lease

	arrival   uint64
	place     int64 // its position in the queue's order, which survives a restart
	returns   bool  // the client knows its place, and will ask the next broker for it
	arrived   time.Time
	turn      turn
	queued    bool
	reserved  bool     // it is queued with its resources reserved, and waits only for a browser to start or stop
	inside    []*lease // the leases whose command is an ancestor of the client
	deadline  time.Time
	alarm     alarm
	announced bool
	retried   bool  // it has been requeued once already, because its browser failed
	failure   error // the error of the browser that it is refused for
}

func (req *request) waits() bool { return req.Wait || req.WaitMS > 0 }

func (req *request) audience() []ConnID {
	if req.unparks != nil {
		return slices.Clone(req.unparks.conns)
	}
	if req.reopeners != nil {
		return req.conns()
	}
	return []ConnID{req.Conn}
}

func (req *request) connOf(ticket Ticket) ConnID { return cmp.Or(req.reopeners[ticket], req.Conn) }

// conns returns the connections that are waiting for the request, each of which will keep its lease.
func (req *request) conns() (conns []ConnID) {
	if req.reopeners == nil && req.Conn != 0 {
		return []ConnID{req.Conn}
	}
	for _, ticket := range req.tickets {
		if conn := req.connOf(ticket); conn != 0 && !slices.Contains(conns, conn) {
			conns = append(conns, conn)
		}
	}
	return conns
}

// connState holds the requests and leases of one connection.
type connState struct {
	requests map[uint64]*request // by arrival
	leases   map[ID]*lease
}

func (m *Machine) connStateOf(conn ConnID) *connState {
	c := m.conns[conn]
	if c == nil {
		c = &connState{requests: map[uint64]*request{}, leases: map[ID]*lease{}}
		m.conns[conn] = c
	}
	return c
}

func (e Acquire) apply(m *Machine) {
	u := m.callingUser()
	if u == nil {
		m.answer(wording.TokenRemoved, e.Ticket)
		return
	}
	n, err := e.check(m.cfg.Catalog)
	if err == nil {
		qualify(u.Name, &e.Request, &n)
	}
	n.wanted.Confined = m.confines(u)
	if e.Open {
		e.TTL, e.Clear = time.Duration(e.IdleMS)*time.Millisecond, true
	}
	if e.IdleMS > 0 {
		e.Policy = fmt.Sprint("open for ", e.TTL)
	}
	switch {
	case m.stopping:
		err = ErrStopping
	case err != nil:
	case m.checkMember(u, e.Request, n) != nil:
		err = m.checkMember(u, e.Request, n)
	case m.cfg.BrowsersOnly && n.slot:
		err = wording.BrowsersOnly
	case n.spec.DPI != 0 && m.cfg.FixedDPI:
		err = wording.FixedDPI
	case m.outage != nil:
		err = m.outage
	case n.browser && len(m.pool.foreign) > 0:
		err = m.checkForeign()
	case m.bars.keys[e.Key]:
		err = wording.Dismissed
	case m.keys[e.Key] != nil:
		m.repeat(m.keys[e.Key], e, n)
		return
	case m.names[e.Name] != nil:
		m.reopen(m.names[e.Name], e, n)
		return
	case n.onDemand != nil:
		err = m.checkOnDemand(n.onDemand)
	default:
		err = m.checkPolicy(n)
	}
	if err != nil {
		m.answer(err, e.Ticket)
		return
	}
	m.submit(&request{Request: e.Request, needs: n, user: u, inside: m.enclosing(e.Ancestors)}, e.Ticket)
}

// submit queues a new request.
func (m *Machine) submit(req *request, ticket Ticket) {
	m.queue.arrivals++
	req.tickets, req.arrival, req.arrived = []Ticket{ticket}, m.queue.arrivals, m.now
	if req.WaitMS > 0 {
		req.deadline = m.now.Add(time.Duration(req.WaitMS) * time.Millisecond)
	} else if req.Browser != nil {
		req.deadline = m.now.Add(m.cfg.WaitTimeout)
	}
	m.assignPlace(req)
	m.tickets[ticket] = req
	m.countRetainer(req, 1)
	if req.Key != "" {
		m.keys[req.Key] = req
	}
	if req.Name != "" {
		m.names[req.Name] = req
	}
	if req.Conn != 0 {
		m.connStateOf(req.Conn).requests[req.arrival] = req
	}
	m.enqueue(req)
}

// repeat handles a request that has the same Key as an earlier one. It gets the same lease.
func (m *Machine) repeat(first *request, e Acquire, n needs) {
	if was := first.asked(); was.Asked != n.fingerprint() || was.Name != e.Name || was.Policy != "" && was.Policy != e.Policy {
		m.answer(wording.KeyReused, e.Ticket)
	} else {
		m.addTakers(first, e.Takers)
		m.join(first, e.Ticket)
	}
}

// asked returns a record with the fields that a repeat of the request must match.
func (req *request) asked() Record {
	if req.lease != nil {
		return req.lease.Record
	}
	return Record{Asked: req.fingerprint(), Policy: req.Policy, Name: req.Name, Open: req.Open, TTL: req.TTL}
}

// join gives a ticket the same answer as an earlier request.
func (m *Machine) join(first *request, ticket Ticket) {
	if first.lease != nil && first.lease.live() {
		m.touch(first.lease)
		m.emit(Reply{Ticket: ticket, Lease: new(first.lease.Record), Durable: true})
		return
	}
	first.tickets = append(first.tickets, ticket)
	m.tickets[ticket] = first
}

func (e Cancel) apply(m *Machine) {
	req := m.tickets[e.Ticket]
	if req == nil {
		return
	}
	// A request with a key keeps starting even if nobody waits for it. Either its client will repeat the request, or
	// its TTL will end the lease. An on-demand lease's browser also keeps starting, because a client whose timeout is
	// shorter than a start would otherwise never get it.
	if len(req.tickets) == 1 && (req.Key == "" && req.unparks == nil || req.lease == nil) {
		m.refuse(req, wording.Withdrawn)
	} else {
		m.dropTicket(req, e.Ticket, wording.Withdrawn)
	}
}

// dropTicket refuses one ticket of a request that continues.
func (m *Machine) dropTicket(req *request, ticket Ticket, err *protocol.Error) {
	req.tickets = slices.DeleteFunc(req.tickets, func(t Ticket) bool { return t == ticket })
	delete(m.tickets, ticket)
	if conn := req.connOf(ticket); conn != 0 && !slices.Contains(req.conns(), conn) {
		delete(m.conns[conn].requests, req.arrival)
	}
	delete(req.reopeners, ticket)
	m.answer(err, ticket)
}

// withdraw refuses a request for a connection that has closed. The request continues if another one waits for it.
func (m *Machine) withdraw(req *request, conn ConnID) {
	if len(req.conns()) == 1 {
		m.refuse(req, wording.ClientGone)
		return
	}
	for _, ticket := range slices.Clone(req.tickets) {
		if req.connOf(ticket) == conn {
			m.dropTicket(req, ticket, wording.ClientGone)
		}
	}
}

func (e Disconnect) apply(m *Machine) {
	m.withdrawAsks(func(a *ask) bool { return a.Conn == e.Conn }, wording.ClientGone)
	c := m.conns[e.Conn]
	if c == nil {
		return
	}
	for _, req := range inOrder(c.requests) {
		m.withdraw(req, e.Conn)
	}
	for _, l := range inOrder(c.leases) {
		m.dropConn(l, e.Conn, ReasonDisconnected)
	}
	delete(m.conns, e.Conn)
}

// refuse ends a request, and frees whatever was reserved for it.
func (m *Machine) refuse(req *request, err *protocol.Error) {
	if req.announced || req.lease != nil {
		event := protocol.Event{Event: protocol.EventRefused, User: req.user.Name, Tag: req.Tag, Reason: string(err.Code)}
		if req.unparks != nil {
			event.Lease = int64(req.unparks.ID)
		}
		m.announce(event, req.audience(), wording.Refused(req.words(), err))
	}
	if req.lease != nil {
		m.free(req.lease)
	}
	m.dequeue(req)
	delete(m.keys, req.Key)
	delete(m.names, req.Name)
	for _, ticket := range m.retire(req) {
		m.emit(Reply{Ticket: ticket, Err: err, Cause: req.failure})
	}
}

// retire forgets a request that is about to be answered, and returns its tickets.
func (m *Machine) retire(req *request) []Ticket {
	for _, ticket := range req.tickets {
		delete(m.tickets, ticket)
	}
	for _, conn := range req.conns() {
		delete(m.conns[conn].requests, req.arrival)
	}
	if req.unparks != nil {
		req.unparks.unparking = nil
	}
	m.countRetainer(req, -1)
	m.setReturns(req, false)
	return req.tickets
}

// requeue puts an admitted request back in the queue, because its slot or browser turned out to be unusable. The
// request keeps its place and its deadline.
func (m *Machine) requeue(req *request) {
	if len(req.tickets) == 0 { // it was starting with no client waiting; see Cancel
		m.refuse(req, wording.ClientGone)
		return
	}
	m.free(req.lease)
	req.lease = nil
	req.returnTurn()
	m.enqueue(req)
}

// inOrder returns a map's values sorted by key, so that the same events always give the same result.
func inOrder[K ~int64 | ~uint64, V any](byKey map[K]V) []V {
	values := make([]V, 0, len(byKey))
	for _, key := range slices.Sorted(maps.Keys(byKey)) {
		values = append(values, byKey[key])
	}
	return values
}

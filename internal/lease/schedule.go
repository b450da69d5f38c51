package lease

import (
	"cmp"

	"github.com/offstage-dev/offstage/internal/lease/wording"
	"github.com/offstage-dev/offstage/protocol"
)

// schedule admits, in queue order, every request whose resources are all available.
func (m *Machine) schedule() {
	if m.awaitsWaiters() {
		return
	}
	q := &m.queue
	if s := m.pool.unused.first().surface; s != nil && s.spare() {
		for _, req := range q.awaitingCapacity.list() {
			m.unreserve(req) // check the request again: the new spare may satisfy it
		}
	}
	for q.all.len() > 0 {
		m.withdrawReservations()
		req := m.nextRequest()
		if req == nil {
			break
		}
		m.consider(req)
	}
	for _, req := range q.undecided {
		if req.queued && !req.reserved {
			m.waitOrRefuse(req)
		}
	}
	clear(q.undecided)
	q.undecided = q.undecided[:0]
}

// unreservedSlots and netCapacity return how many slots and how much browser capacity will be free once the
// reservations are subtracted. They are negative when more is reserved than will be free.
func (m *Machine) unreservedSlots() int { return m.freeSlots() - m.queue.forSlot.len() }

func (m *Machine) netCapacity() int { return m.headroom() + m.pool.freeing - m.queue.forCapacity.len() }

// withdrawReservations cancels the reservations that can no longer be met, starting from the back of the queue.
func (m *Machine) withdrawReservations() {
	q := &m.queue
	for q.forSlot.len() > 0 && m.unreservedSlots() < 0 {
		m.unreserve(q.forSlot.last())
	}
	for q.forCapacity.len() > 0 && m.netCapacity() < 0 {
		m.unreserve(m.lastInTurnForRoom())
	}
}

// nextRequest returns the first request that can make progress, or nil.
func (m *Machine) nextRequest() *request {
	var first head
	for kind := range headKinds {
		h := m.queue.heads[kind].first()
		if !m.canProceed(kind, h) {
			continue
		}
		// A user competes only with their earliest request. A later one could otherwise overtake it, on a turn that the
		// user has in another rotation.
		for ownKind, own := range h.user.heads {
			if m.canProceed(gate(ownKind), own) && own.request.Before(h.request) {
				h = own
			}
		}
		if first.request == nil || h.precedes(first) {
			first = h
		}
	}
	return first.request
}

// canProceed reports whether a head of the given kind, which may be empty, can have or reserve what it needs.
func (m *Machine) canProceed(kind gate, h head) bool {
	q := &m.queue
	switch {
	case h.request == nil:
		return false
	case kind == awaitingHeads:
		return m.headroom() > 0
	case kind&gateCapacity != 0 && m.netCapacity() <= 0 && m.pool.unused.len() == 0 && !h.outranks(&q.forCapacity):
		return false
	}
	return kind&gateSlot == 0 || m.unreservedSlots() > 0 || h.outranks(&q.forSlot)
}

// outranks reports whether req may take what the last of the reservations has. Between users, only priority allows that.
func (req *request) outranks(reservations *sorted[*request]) bool {
	last := reservations.last()
	return last != nil && req.Before(last) && (req.user == last.user || req.background() != last.background())
}

// consider refuses or admits the next request, or reserves its resources.
func (m *Machine) consider(req *request) {
	err := cmp.Or(m.checkMode(req), req.checkLeaseLimit())
	if err == nil && req.ports > 0 && req.ports > m.unleasedPorts() {
		err = m.noPort(req.ports)
	}
	if err != nil {
		m.refuse(req, err)
		return
	}
	if !req.reserved && m.contested(req)&gateCapacity != 0 && req.displaces() {
		m.unreserve(req.user.reserved.last())
	}
	m.unreserve(req)
	m.unreserve(m.profileOf(req).reservedBy)
	m.takeTurn(req)
	if warm, now := m.findBrowser(req); now {
		m.noteServed(req)
		m.admit(req, warm)
		return
	}
	if req.browser {
		m.reclaimCapacity()
	}
	m.reserve(req)
}

// waitOrRefuse handles a request that cannot be served yet. It either refuses the request or announces that it
// is waiting.
func (m *Machine) waitOrRefuse(req *request) {
	if err := m.checkMode(req); err != nil {
		m.refuse(req, err)
		return
	}
	if req.announced {
		return
	}
	if !m.mayWait(req) {
		m.refuse(req, wording.WouldWait(m.explain(req)))
		return
	}
	if own := req.user.queued.len(); m.queue.overfull() && (own > assuredWaiters || own == m.queue.all.len()) {
		m.refuse(req, wording.QueueFull(MaxWaiters, maxQueuedText>>20))
		return
	}
	if ancestor := m.deadlock(req); ancestor != nil {
		m.refuse(req, wording.WouldDeadlock(m.explain(req), int64(ancestor.ID)))
		return
	}
	req.announced = true
	event := protocol.Event{Event: protocol.EventWaiting, User: req.user.Name, Tag: req.Tag, Profile: public(req.profile)}
	if req.unparks != nil {
		event.Lease = int64(req.unparks.ID)
	}
	if req.Ref != "" {
		event.Ref, event.Place = req.Ref, req.place
		m.setReturns(req, true)
	}
	m.announce(event, req.audience(), wording.Waiting(req.words(), m.explain(req)))
}

package lease

import "github.com/offstage-dev/offstage/protocol"

// schedule admits, in order, every request that can have all of its parts.
func (m *Machine) schedule() {
	q := &m.queue
	if s := m.pool.unused.first().surface; s != nil && s.spare() {
		for _, a := range q.forRoom.list() {
			m.stand(a) // it may be as glad of the spare
		}
	}
	for q.all.len() > 0 {
		m.withdrawPromises()
		a := m.nextInTurn()
		if a == nil {
			break
		}
		m.consider(a)
	}
	for _, a := range q.undecided {
		if a.queued && !a.sitting {
			m.waitOrRefuse(a)
		}
	}
	clear(q.undecided)
	q.undecided = q.undecided[:0]
}

// unpromisedSlots and unpromisedPlaces are negative when more is promised than will be free.
func (m *Machine) unpromisedSlots() int { return m.freeSlots() - m.queue.forSlot.len() }

func (m *Machine) unpromisedPlaces() int { return m.room() + m.pool.coming - m.queue.forPlace.len() }

// withdrawPromises takes back those that can no longer be kept, the latest first.
func (m *Machine) withdrawPromises() {
	q := &m.queue
	for q.forSlot.len() > 0 && m.unpromisedSlots() < 0 {
		m.stand(q.forSlot.last())
	}
	for q.forPlace.len() > 0 && m.unpromisedPlaces() < 0 {
		m.stand(q.forPlace.last())
	}
}

// nextInTurn returns the first request that something can be done for, or nil.
func (m *Machine) nextInTurn() (next *asker) {
	q := &m.queue
	if m.room() > 0 {
		next = q.forRoom.first()
	}
	for g := range gates {
		a := q.fronts[g].first()
		switch {
		case a == nil, next != nil && next.Before(a):
		case g&gatePlace != 0 && m.unpromisedPlaces() <= 0 && m.pool.unused.len() == 0 && !a.outranks(&q.forPlace):
		case g&gateSlot != 0 && m.unpromisedSlots() <= 0 && !a.outranks(&q.forSlot):
		default:
			next = a
		}
	}
	return next
}

func (a *asker) outranks(sitters *sorted[*asker]) bool {
	return sitters.len() > 0 && a.Before(sitters.last())
}

// consider refuses, admits or seats a request whose turn has come.
func (m *Machine) consider(a *asker) {
	err := m.checkMode(a)
	if err == nil && a.ports > 0 && a.ports > m.unleasedPorts() {
		err = m.noPort(a.ports)
	}
	if err != nil {
		m.refuse(a, err)
		return
	}
	m.stand(a)
	m.stand(m.profile(a.profile).sitter)
	if warm, now := m.findBrowser(a); now {
		m.admit(a, warm)
		return
	}
	if a.browser {
		m.makeWay()
	}
	m.sit(a)
}

// waitOrRefuse settles a request that lacks something.
func (m *Machine) waitOrRefuse(a *asker) {
	if err := m.checkMode(a); err != nil {
		m.refuse(a, err)
		return
	}
	if a.announced {
		return
	}
	if !m.patient(a) {
		m.refuse(a, protocol.Errorf(protocol.Full, "would have to wait for %s", m.explain(a)))
		return
	}
	if m.queue.all.len() > MaxWaiters || m.queue.text > maxQueuedText {
		m.refuse(a, protocol.Errorf(protocol.QueueFull, "the queue is at its limit of %d waiters or %d MB of tags", MaxWaiters, maxQueuedText>>20))
		return
	}
	if ancestor := m.deadlock(a); ancestor != nil {
		m.refuse(a, protocol.Errorf(protocol.Full, "would wait for ever for %s: it runs inside its own ancestor, lease %d",
			m.explain(a), ancestor.ID))
		return
	}
	a.announced = true
	m.announce(protocol.Event{Event: protocol.EventWaiting, Tag: a.Tag, Profile: a.profile}, a.audience(),
		"%s is waiting for %s", describe("a request", a.Tag), m.explain(a))
}

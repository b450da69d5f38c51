package lease

import "github.com/offstage-dev/offstage/protocol"

// queue holds every request until it is admitted, even one that will not wait:
// there is one way in, so nobody can overtake.
//
// No step walks it. A request either stands in a lane of its profile, of which
// only the first can be next, or sits out a stop with its parts promised to it.
type queue struct {
	all      sorted[*asker]
	arrivals uint64
	text     int // bytes of tags
	// fronts has the first of each lane whose profile is to be had, by what else it needs.
	fronts [gates]sorted[*asker]
	// Of those that sit: who is promised a slot, who a place under the cap, and
	// who needs only for that place to come free.
	forSlot, forPlace, forRoom sorted[*asker]
	// undecided may have yet to be refused, or told that they wait.
	undecided []*asker
}

// gate is what must be free before a request can be served.
type gate int

const (
	gateSlot gate = 1 << iota
	gatePlace
	gates
)

// Before is the order of service.
func (a *asker) Before(b *asker) bool {
	if behind := b.Priority == protocol.Background; behind != (a.Priority == protocol.Background) {
		return behind
	}
	return a.arrival < b.arrival
}

func (a *asker) gate() (g gate) {
	if a.slot {
		g |= gateSlot
	}
	if a.browser {
		g |= gatePlace
	}
	return g
}

func (m *Machine) enqueue(a *asker) {
	a.queued = true
	m.queue.all.set(a, true)
	m.queue.text += len(a.Tag)
	m.queue.undecided = append(m.queue.undecided, a)
	m.setInLane(a, true)
	for _, l := range a.inside {
		l.nested[a] = true
	}
	if !a.deadline.IsZero() {
		m.alarms.set(&a.alarm, a.deadline, func() {
			m.refuse(a, protocol.Errorf(protocol.WaitTimeout, "gave up waiting for %s", m.explain(a)))
		})
	}
}

func (m *Machine) dequeue(a *asker) {
	if !a.queued {
		return
	}
	m.stand(a)
	a.queued = false
	m.queue.all.set(a, false)
	m.queue.text -= len(a.Tag)
	m.setInLane(a, false)
	for _, l := range a.inside {
		delete(l.nested, a)
	}
	m.alarms.clear(&a.alarm)
}

func (m *Machine) setInLane(a *asker, member bool) {
	p := m.profile(a.profile)
	p.lanes[a.gate()].askers.set(a, member)
	m.fileProfile(p)
}

// sit promises a its parts, for when a stop in flight has made way. A promise
// holds against those who come after a, and against nobody else.
func (m *Machine) sit(a *asker) {
	q := &m.queue
	a.sitting = true
	q.forSlot.set(a, a.slot)
	q.forPlace.set(a, a.browser)
	q.forRoom.set(a, m.surfaceOf(a.profile) == nil)
	if a.profile != "" {
		m.profile(a.profile).sitter = a
	}
	m.setInLane(a, false)
}

// stand undoes sit, so that a is considered afresh.
func (m *Machine) stand(a *asker) {
	if a == nil || !a.sitting {
		return
	}
	q := &m.queue
	a.sitting = false
	q.forSlot.set(a, false)
	q.forPlace.set(a, false)
	q.forRoom.set(a, false)
	q.undecided = append(q.undecided, a)
	m.profile(a.profile).sitter = nil
	m.setInLane(a, true)
}

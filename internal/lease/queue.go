package lease

import (
	"github.com/offstage-dev/offstage/internal/lease/wording"
)

// queue holds every request until it is admitted, even a request that will not wait. Because all requests take
// the same path, none can overtake another.
//
// No step scans the whole queue. Each request is either in a lane of its profile, where only the first can be
// served next, or has its resources reserved while it waits for a browser to stop.
type queue struct {
	all      sorted[*request]
	arrivals uint64
	text     int // bytes of tags
	places   places
	// heads holds each user's next request, indexed by what it needs. See turns.go.
	heads    [headKinds]sorted[head]
	lastTurn uint64
	// These sets hold the requests that have reservations. Those in forSlot have reserved a slot, those in
	// forCapacity have reserved capacity for a browser, and those in awaitingCapacity need only that capacity to
	// become free.
	forSlot, forCapacity, awaitingCapacity sorted[*request]
	// undecided holds the requests that may still have to be refused, or told that they are waiting.
	undecided []*request
}

// gate is a bit set of the resources that must be free before a request can be served.
type gate int

const (
	gateSlot gate = 1 << iota
	gateCapacity
	gates
)

// Before reports whether req should be served before other, if they are of one user.
func (req *request) Before(other *request) bool {
	if behind := other.background(); behind != req.background() {
		return behind
	}
	if req.place != other.place {
		return req.place < other.place
	}
	return req.arrival < other.arrival
}

func (req *request) gate() (g gate) {
	if req.slot {
		g |= gateSlot
	}
	if req.browser {
		g |= gateCapacity
	}
	return g
}

func (q *queue) overfull() bool { return q.all.len() > MaxWaiters || q.text > maxQueuedText }

func (m *Machine) enqueue(req *request) {
	req.queued = true
	m.queue.all.set(req, true)
	req.user.queued.set(req, true)
	m.queue.text += len(req.Tag)
	m.queue.undecided = append(m.queue.undecided, req)
	m.setInLane(req, true)
	for _, l := range req.inside {
		l.nested[req] = true
	}
	if !req.deadline.IsZero() {
		m.alarms.set(&req.alarm, req.deadline, func() {
			m.refuse(req, wording.GaveUp(m.explain(req)))
		})
	}
}

func (m *Machine) dequeue(req *request) {
	if !req.queued {
		return
	}
	m.unreserve(req)
	req.queued = false
	m.queue.all.set(req, false)
	req.user.queued.set(req, false)
	m.queue.text -= len(req.Tag)
	m.setInLane(req, false)
	for _, l := range req.inside {
		delete(l.nested, req)
	}
	m.alarms.clear(&req.alarm)
}

func (m *Machine) setInLane(req *request, member bool) {
	p := m.profileOf(req)
	p.lanes[req.gate()].requests.set(req, member)
	m.reindexProfile(p)
	m.reindexUser(req.user)
}

// reserve sets aside req's resources until a stop in flight has made room for it. A reservation holds only
// against the requests that come after req in the queue.
func (m *Machine) reserve(req *request) {
	q := &m.queue
	req.reserved = true
	q.forSlot.set(req, req.slot)
	q.forCapacity.set(req, req.browser)
	req.user.reserved.set(req, req.browser)
	q.awaitingCapacity.set(req, m.surfaceOf(req.profile) == nil)
	req.user.awaiting.set(req, m.surfaceOf(req.profile) == nil)
	if req.profile != "" {
		m.profile(req.profile).reservedBy = req
	}
	m.setInLane(req, false)
}

// unreserve undoes reserve, so that req is considered again.
func (m *Machine) unreserve(req *request) {
	if req == nil || !req.reserved {
		return
	}
	q := &m.queue
	req.reserved = false
	q.forSlot.set(req, false)
	q.forCapacity.set(req, false)
	req.user.reserved.set(req, false)
	req.returnTurn()
	q.awaitingCapacity.set(req, false)
	req.user.awaiting.set(req, false)
	q.undecided = append(q.undecided, req)
	m.profileOf(req).reservedBy = nil
	m.setInLane(req, true)
}

package lease

import "time"

// returnTimeout is how long a new broker waits for the last broker's waiters to ask again.
const returnTimeout = 5 * time.Second

const (
	counterPlace   = "place"
	counterWaiters = "waiters"
)

// places keeps the queue's order across a restart or a crash.
//
// The queue itself is not stored, since a request ends with its connection. Instead a waiter is told its place,
// and brings it to the next broker. Only the number of such waiters is stored. The next broker admits nobody until
// that many are back, because otherwise a free slot would go to whoever reconnected first.
type places struct {
	last      int64
	returning int // requests that would bring their place to the next broker
	missing   int // the last broker's waiters that have not asked again yet
	timeout   alarm
}

func (m *Machine) restorePlaces(counters map[string]int64) {
	p := &m.queue.places
	if p.last, p.missing = counters[counterPlace], int(counters[counterWaiters]); p.missing > 0 {
		m.alarms.set(&p.timeout, m.now.Add(returnTimeout), m.stopAwaitingWaiters)
	}
}

// assignPlace puts a new request at the end of the queue, and gives a returning request its earlier place.
func (m *Machine) assignPlace(req *request) {
	p := &m.queue.places
	// Places follow the clock, so that they keep growing even if the store is lost.
	p.last = max(p.last+1, m.now.UnixMicro())
	if req.place = p.last; req.Place == 0 {
		return
	}
	req.place = min(req.Place, p.last)
	m.setReturns(req, true)
	if p.missing > 1 {
		p.missing--
	} else {
		m.stopAwaitingWaiters()
	}
}

// awaitsWaiters reports whether admission is on hold. A full queue ends the hold, so that its limit is enforced.
func (m *Machine) awaitsWaiters() bool {
	if m.queue.overfull() {
		m.stopAwaitingWaiters()
	}
	return m.queue.places.missing > 0
}

func (m *Machine) stopAwaitingWaiters() {
	if p := &m.queue.places; p.missing > 0 {
		p.missing = 0
		m.alarms.clear(&p.timeout)
		m.storePlaces()
	}
}

func (m *Machine) setReturns(req *request, returns bool) {
	if req.returns != returns {
		m.queue.places.returning += count(returns) - count(req.returns)
		req.returns = returns
		m.storePlaces()
	}
}

// storePlaces leaves the old count while waiters are missing, so that after a second crash they are still awaited.
func (m *Machine) storePlaces() {
	if p := &m.queue.places; p.missing == 0 {
		m.write(SetCounter{Name: counterPlace, Value: p.last})
		m.write(SetCounter{Name: counterWaiters, Value: int64(p.returning)})
	}
}

package lease

import (
	"container/list"
	"iter"
	"slices"

	"github.com/offstage-dev/offstage/protocol"
)

// queue holds every request until it is admitted, even one that will not wait:
// there is one way in, so nobody can overtake.
type queue struct {
	lines    [2]list.List // interactive, then background; each in order of arrival
	arrivals uint64
	passes   uint64
	// undecided have yet to be refused, or told that they wait.
	undecided []*asker
	// wanting counts askers by kind, so that a pass can stop when it can serve no more.
	wanting [3]int
	folders int // how many want a profile and no browser
	text    int
}

// The kinds of asker.
const (
	wantsSlot = iota
	wantsBrowser
	wantsBoth
)

func (a *asker) kind() int {
	switch {
	case a.Browser == nil:
		return wantsSlot
	case !a.slot:
		return wantsBrowser
	}
	return wantsBoth
}

func (q *queue) lineOf(a *asker) *list.List {
	if a.Priority == protocol.Background {
		return &q.lines[1]
	}
	return &q.lines[0]
}

func (q *queue) tally(a *asker, n int) {
	q.wanting[a.kind()] += n
	q.text += n * len(a.Tag)
	if a.Folder {
		q.folders += n
	}
}

func (q *queue) len() int { return q.lines[0].Len() + q.lines[1].Len() }

// all yields the askers in order of service. The one yielded may be dequeued.
func (q *queue) all() iter.Seq[*asker] {
	return func(yield func(*asker) bool) {
		for i := range q.lines {
			for e := q.lines[i].Front(); e != nil; {
				a := e.Value.(*asker)
				e = e.Next()
				if !yield(a) {
					return
				}
			}
		}
	}
}

func (m *Machine) enqueue(a *asker) {
	q := &m.queue
	line := q.lineOf(a)
	ahead := line.Back()
	for ahead != nil && ahead.Value.(*asker).arrival > a.arrival {
		ahead = ahead.Prev()
	}
	if ahead == nil {
		a.place = line.PushFront(a)
	} else {
		a.place = line.InsertAfter(a, ahead)
	}
	q.tally(a, 1)
	q.undecided = append(q.undecided, a)
	if !a.deadline.IsZero() {
		m.alarms.set(&a.alarm, a.deadline, func() {
			m.refuse(a, protocol.Errorf(protocol.WaitTimeout, "gave up waiting for %s", m.explain(a)))
		})
	}
}

func (m *Machine) dequeue(a *asker) {
	if a.place == nil {
		return
	}
	m.queue.lineOf(a).Remove(a.place)
	a.place = nil
	m.queue.tally(a, -1)
	m.alarms.clear(&a.alarm)
}

// schedule admits, in order, every request that can have all of its parts.
func (m *Machine) schedule() {
	q := &m.queue
	if q.len() > 0 {
		q.passes++
		p := m.newPass()
		for a := range q.all() {
			if !p.canServe(q.wanting) {
				break
			}
			m.consider(a, p)
		}
	}
	q.undecided = slices.DeleteFunc(q.undecided, func(a *asker) bool {
		if a.place == nil {
			return true
		}
		if a.sitting == q.passes {
			return false
		}
		m.waitOrRefuse(a)
		return true
	})
}

// pass is what is left to give as schedule walks the queue.
type pass struct {
	slots int // free ones
	browserSupply
}

func (m *Machine) newPass() *pass {
	return &pass{slots: m.freeSlots(), browserSupply: m.browserSupply()}
}

func (p *pass) canServe(wanting [3]int) bool {
	slots, browsers := p.slots > 0, p.any
	return slots && wanting[wantsSlot] > 0 || browsers && wanting[wantsBrowser] > 0 || slots && browsers && wanting[wantsBoth] > 0
}

func (m *Machine) consider(a *asker, p *pass) {
	if a.slot && p.slots == 0 {
		return
	}
	if a.ports > m.unleasedPorts() {
		m.refuse(a, m.noPort(a.ports))
		return
	}
	var warm *surface
	if a.Browser != nil {
		var now bool
		if warm, now = m.findBrowser(a, &p.browserSupply); !now {
			return
		}
	}
	if a.slot {
		p.slots--
	}
	m.admit(a, warm)
}

// waitOrRefuse settles a request that lacks something.
func (m *Machine) waitOrRefuse(a *asker) {
	if err := m.checkMode(a); err != nil {
		m.refuse(a, err)
		return
	}
	if a.announced { // and put back in the queue since
		return
	}
	if !a.waits() {
		m.refuse(a, protocol.Errorf(protocol.Full, "would have to wait for %s", m.explain(a)))
		return
	}
	if m.queue.len() > MaxWaiters || m.queue.text > maxQueuedText {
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

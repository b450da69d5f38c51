package lease

import (
	"container/heap"
	"time"
)

// alarm is one deadline, kept inside whatever it is the deadline of.
type alarm struct {
	at    time.Time
	order uint64 // breaks ties, so that a history replays exactly
	place int    // in the heap, counted from 1; 0 when not set
	ring  func()
}

func (a *alarm) isSet() bool { return a.place != 0 }

// alarms is a heap of deadlines, soonest first.
type alarms struct {
	heap  []*alarm
	count uint64
}

func (as *alarms) set(a *alarm, at time.Time, ring func()) {
	as.clear(a)
	as.count++
	a.at, a.order, a.ring = at, as.count, ring
	heap.Push(as, a)
}

func (as *alarms) clear(a *alarm) {
	if a.isSet() {
		heap.Remove(as, a.place-1)
	}
}

func (as *alarms) ringDue(now time.Time) {
	for len(as.heap) > 0 && !as.heap[0].at.After(now) {
		heap.Pop(as).(*alarm).ring()
	}
}

func (as *alarms) next() time.Time {
	if len(as.heap) == 0 {
		return time.Time{}
	}
	return as.heap[0].at
}

func (as *alarms) Len() int { return len(as.heap) }

func (as *alarms) Less(i, j int) bool {
	a, b := as.heap[i], as.heap[j]
	return a.at.Before(b.at) || a.at.Equal(b.at) && a.order < b.order
}

func (as *alarms) Swap(i, j int) {
	as.heap[i], as.heap[j] = as.heap[j], as.heap[i]
	as.heap[i].place, as.heap[j].place = i+1, j+1
}

func (as *alarms) Push(x any) {
	a := x.(*alarm)
	as.heap = append(as.heap, a)
	a.place = len(as.heap)
}

func (as *alarms) Pop() any {
	last := len(as.heap) - 1
	a := as.heap[last]
	as.heap[last], as.heap = nil, as.heap[:last]
	a.place = 0
	return a
}

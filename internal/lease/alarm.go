package lease

import (
	"container/heap"
	"time"
)

// alarm is a deadline with a callback. It is stored in the object that the deadline applies to.
type alarm struct {
	at    time.Time
	order uint64 // breaks ties, so that the same events always give the same result
	index int    // the position in the heap, counted from 1; 0 when the alarm is not set
	fire  func()
}

func (a *alarm) isSet() bool { return a.index != 0 }

// alarms is a heap of deadlines, soonest first.
type alarms struct {
	heap  []*alarm
	count uint64
}

func (as *alarms) set(a *alarm, at time.Time, fire func()) {
	as.clear(a)
	as.count++
	a.at, a.order, a.fire = at, as.count, fire
	heap.Push(as, a)
}

func (as *alarms) clear(a *alarm) {
	if a.isSet() {
		heap.Remove(as, a.index-1)
	}
}

func (as *alarms) fireDue(now time.Time) {
	for len(as.heap) > 0 && !as.heap[0].at.After(now) {
		heap.Pop(as).(*alarm).fire()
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
	as.heap[i].index, as.heap[j].index = i+1, j+1
}

func (as *alarms) Push(x any) {
	a := x.(*alarm)
	as.heap = append(as.heap, a)
	a.index = len(as.heap)
}

func (as *alarms) Pop() any {
	last := len(as.heap) - 1
	a := as.heap[last]
	as.heap[last], as.heap = nil, as.heap[:last]
	a.index = 0
	return a
}

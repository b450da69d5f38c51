package devtools

import "sync"

// Events collects a connection's events for a reader that also makes calls, and so must not hold up the replies.
type Events struct {
	// Ready receives a value when there may be events to take.
	Ready chan struct{}

	mu      sync.Mutex
	waiting []Event
}

// Collect keeps the events for which wanted returns true. It drops none of those, so wanted must refuse any kind that a
// page can produce faster than it is read.
func (c *Conn) Collect(wanted func(Event) bool) *Events {
	q := &Events{Ready: make(chan struct{}, 1)}
	c.OnEvent(func(e Event) {
		if !wanted(e) {
			return
		}
		q.mu.Lock()
		defer q.mu.Unlock()
		q.waiting = append(q.waiting, e)
		select {
		case q.Ready <- struct{}{}:
		default:
		}
	})
	return q
}

// Take returns the events that have arrived since the last call, oldest first.
func (q *Events) Take() []Event {
	q.mu.Lock()
	defer q.mu.Unlock()
	taken := q.waiting
	q.waiting = nil
	return taken
}

package broker

import (
	"slices"

	"github.com/offstage-dev/offstage/internal/lease"
	"github.com/offstage-dev/offstage/protocol"
)

// watchBacklog is how many events a watcher may fall behind before it misses some.
const watchBacklog = 4096

// Watcher is a feed of events.
type Watcher struct {
	// Events is never closed. What it holds at Close can still be read.
	Events <-chan protocol.Event

	b      *Broker
	events chan<- protocol.Event
	own    *Session // nil to see everything
}

// Watch begins a feed of every event, or if own is given, of that session's and the broker's.
func (b *Broker) Watch(own *Session) *Watcher {
	backlog := watchBacklog
	if own != nil {
		backlog = 64 // every run has one
	}
	events := make(chan protocol.Event, backlog)
	w := &Watcher{Events: events, b: b, events: events, own: own}
	b.doAndWait(func() { b.watchers[w] = true })
	return w
}

// Close ends the feed.
func (w *Watcher) Close() { w.b.do(func() { delete(w.b.watchers, w) }) }

func (b *Broker) notify(n lease.Notice) {
	b.log.Event(n.Event)
	if n.Event.Event == protocol.EventRevoked || n.Event.Event == protocol.EventEnded {
		// Here rather than with the rest of the lease, so that its CDP clients hear why.
		b.opts.Gateway.Close(lease.ID(n.Event.Lease), n.Event.Message)
	}
	b.endSights(n.Event)
	b.remember(n.Event)
	for w := range b.watchers {
		if w.own == nil || n.Event.Event == protocol.EventStopping || slices.Contains(n.Audience, w.own.id) {
			select {
			case w.events <- n.Event:
			default:
			}
		}
	}
}

package broker

import (
	"maps"
	"slices"

	"github.com/offstage-dev/offstage/internal/lease"
	"github.com/offstage-dev/offstage/internal/util/text"
	"github.com/offstage-dev/offstage/protocol"
)

// watchers holds the feeds that are being read. It is used only by the loop.
type watchers struct {
	everything feed
	readers    int // the number of Watchers that read everything
	own        map[lease.ConnID]*feed
}

// Watcher reads events. It is not safe for concurrent use.
type Watcher struct {
	b        *Broker
	as       *Access
	own      *Session // nil to see everything
	feed     *feed
	position uint64
}

// Watch starts collecting events. If own is nil it collects all that the user may see, and otherwise only those about that
// session or the broker itself. A session may have only one Watcher.
func (a *Access) Watch(own *Session) *Watcher {
	w := &Watcher{b: a.b, as: a, own: own, feed: &a.b.watchers.everything}
	if own != nil {
		w.feed = &feed{private: true}
	}
	start := make(chan uint64, 1)
	if a.b.doAndWait(func() {
		if start <- w.feed.end(); own != nil {
			a.b.watchers.own[own.id] = w.feed
		} else {
			a.b.watchers.readers++
		}
	}) {
		w.position = <-start
	}
	return w
}

// Next returns the next event. If there is none yet, it returns a channel that is closed when there is.
func (w *Watcher) Next() (*Message, <-chan struct{}) {
	for {
		if m, more := w.feed.read(&w.position); m == nil || w.as.sees(m.Event) {
			return m, more
		}
	}
}

// Close stops collecting events.
func (w *Watcher) Close() {
	w.b.do(func() {
		if w.own != nil {
			delete(w.b.watchers.own, w.own.id)
			w.feed.clear()
		} else if w.b.watchers.readers--; w.b.watchers.readers == 0 {
			w.feed.clear()
		}
	})
}

func (b *Broker) notify(n lease.Notice) {
	b.log.Event(n.Event)
	b.remember(n.Event)
	b.markUsed(n.Event)
	b.endLinks(n.Event)
	if feeds := b.watchers.feedsFor(n); len(feeds) > 0 {
		m := &Message{Event: n.Event, Line: text.JSONLine(n.Event)}
		for _, f := range feeds {
			f.add(m)
		}
	}
}

func (w *watchers) feedsFor(n lease.Notice) (feeds []*feed) {
	if n.Event.Event == protocol.EventStopping {
		feeds = slices.Collect(maps.Values(w.own))
	} else {
		for _, conn := range n.Audience {
			if f := w.own[conn]; f != nil && !slices.Contains(feeds, f) {
				feeds = append(feeds, f)
			}
		}
	}
	if w.readers > 0 {
		feeds = append(feeds, &w.everything)
	}
	return feeds
}

package broker

import (
	"sync"
	"sync/atomic"

	"github.com/offstage-dev/offstage/internal/util/unread"
	"github.com/offstage-dev/offstage/protocol"
)

// watchBacklog is how many events a watcher may fall behind before it misses the oldest.
const watchBacklog = 4096

// Message is an event, encoded once for all watchers. It must not be modified.
type Message struct {
	protocol.Event
	// Line is the event as JSON, with a line feed.
	Line []byte
}

// size counts the line twice, since the event holds the same text.
func (m *Message) size() int { return 2 * len(m.Line) }

// feed holds the latest events. Each of its watchers keeps only a position in it.
type feed struct {
	// private marks the feed of one session. It has a single watcher, and its events count towards unread.Hold's limit.
	private bool

	mu      sync.Mutex
	entries []*entry
	first   uint64 // the position of entries[0]
	bytes   int
	grown   chan struct{} // closed at the next event; nil if nobody waits
}

type entry struct {
	message atomic.Pointer[Message] // nil once it has been dropped to save memory
	size    int
	release func()
}

func (f *feed) add(m *Message) {
	e := &entry{size: m.size(), release: func() {}}
	if e.message.Store(m); f.private {
		e.release = unread.Hold(m.Line, func() { e.message.Store(nil) })
	}
	f.mu.Lock()
	defer f.mu.Unlock()
	f.entries, f.bytes = append(f.entries, e), f.bytes+e.size
	for len(f.entries) > watchBacklog || f.bytes > unread.EventLimit {
		f.removeOldest()
	}
	if f.grown != nil {
		close(f.grown)
		f.grown = nil
	}
}

func (f *feed) removeOldest() {
	e := f.entries[0]
	e.release()
	f.entries[0] = nil
	f.entries, f.first, f.bytes = f.entries[1:], f.first+1, f.bytes-e.size
}

func (f *feed) clear() {
	f.mu.Lock()
	defer f.mu.Unlock()
	for len(f.entries) > 0 {
		f.removeOldest()
	}
}

// end returns the position that the next event will have.
func (f *feed) end() uint64 {
	f.mu.Lock()
	defer f.mu.Unlock()
	return f.first + uint64(len(f.entries))
}

// read returns the first event at or after a position, and advances the position past it.
// If there is none, it returns a channel that is closed when there is.
func (f *feed) read(position *uint64) (*Message, <-chan struct{}) {
	f.mu.Lock()
	defer f.mu.Unlock()
	for *position = max(*position, f.first); *position-f.first < uint64(len(f.entries)); {
		m := f.entries[*position-f.first].message.Load()
		if *position++; f.private {
			f.removeOldest()
		}
		if m != nil {
			return m, nil
		}
	}
	if f.grown == nil {
		f.grown = make(chan struct{})
	}
	return nil, f.grown
}

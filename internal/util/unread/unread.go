// Package unread bounds the memory that a broker spends on output which its clients have not read yet.
package unread

import (
	"cmp"
	"maps"
	"slices"
	"sync"
	"time"
)

const (
	// Limit is the most bytes of unread output in the whole process. Only a single reply that is larger can exceed it.
	Limit = 64 << 20
	// EventLimit is the part of Limit that is set aside for the events which all watchers share.
	EventLimit = 16 << 20

	// overhead approximates the bookkeeping for one message, so that many small ones count too.
	overhead = 512
)

var all = budget{limit: Limit - EventLimit}

// Hold counts data as unread until release is called. Data that several clients are sent is counted once,
// provided that their slices end at the same address.
//
// If the limit is reached, Hold makes room by calling the drop functions of other messages. A drop function
// must make its owner let go of the data. It must not block or call this package, and is never called after release.
func Hold(data []byte, drop func()) (release func()) { return all.hold(data, drop) }

type budget struct {
	limit int

	mu       sync.Mutex
	used     int
	messages map[*byte]*message
}

type message struct {
	key     *byte
	size    int
	since   time.Time
	readers map[*func()]bool // each reader's drop function
}

func (b *budget) hold(data []byte, drop func()) (release func()) {
	if len(data) == 0 {
		return func() {}
	}
	b.mu.Lock()
	defer b.mu.Unlock()
	key := &data[len(data)-1]
	m := b.messages[key]
	if m == nil {
		// An oversized message must leave some room, or any other traffic would keep it from ever being read.
		size := min(len(data)+overhead, b.limit-b.limit/8)
		m = &message{key: key, size: size, since: time.Now(), readers: map[*func()]bool{}}
		b.makeRoom(m.size)
		if b.messages == nil {
			b.messages = map[*byte]*message{}
		}
		b.messages[key] = m
		b.used += m.size
	}
	m.readers[&drop] = true
	return func() {
		b.mu.Lock()
		defer b.mu.Unlock()
		if delete(m.readers, &drop); len(m.readers) == 0 {
			b.forget(m)
		}
	}
}

// makeRoom drops the messages that have taken the most memory for the longest time. That spares both a client
// which has just begun to read a large reply and one which is a little late for a small reply.
func (b *budget) makeRoom(size int) {
	if b.used+size <= b.limit {
		return
	}
	now := time.Now()
	cost := func(m *message) float64 { return float64(m.size) * float64(now.Sub(m.since)+1) }
	for _, m := range slices.SortedFunc(maps.Values(b.messages), func(x, y *message) int { return cmp.Compare(cost(y), cost(x)) }) {
		if b.used+size <= b.limit-b.limit/8 { // free more than is needed, so that the next message does not sort again
			return
		}
		for drop := range m.readers {
			(*drop)()
		}
		b.forget(m)
	}
}

func (b *budget) forget(m *message) {
	if b.messages[m.key] == m {
		delete(b.messages, m.key)
		b.used -= m.size
	}
}

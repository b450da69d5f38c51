package proc

import (
	"slices"
	"time"
)

// OutputQuery asks for part of an Output. Shims receive it, so its fields must not change.
type OutputQuery struct {
	// After is a time in Unix microseconds. Only what was printed later is wanted.
	After int64
	// Wait is how long to wait if nothing has been printed since.
	Wait time.Duration
}

// Excerpt is the answer to an OutputQuery.
type Excerpt struct {
	Text []byte
	// Last is the After with which to ask for the rest.
	Last int64
}

// write says when some of an Output's bytes were printed.
type write struct {
	at   int64
	size int
}

// maxWrites bounds the memory that a child which prints a byte at a time can take.
const maxWrites = 1024

// noteWrite records the time of the bytes that were just added. The caller must hold o.mu.
func (o *Output) noteWrite(size int) {
	at := time.Now().UnixMicro()
	if len(o.writes) > 0 {
		at = max(at, o.writes[len(o.writes)-1].at+1)
	}
	o.writes = append(o.writes[max(0, len(o.writes)-maxWrites+1):], write{at, size})
	if o.grown != nil {
		close(o.grown)
		o.grown = nil
	}
}

// Forget leaves the output so far out of later excerpts.
func (o *Output) Forget() {
	o.mu.Lock()
	defer o.mu.Unlock()
	o.writes = nil
}

// Excerpt returns the output that query asks for, as far as it is still kept.
func (o *Output) Excerpt(query OutputQuery) Excerpt {
	excerpt, grown := o.excerpt(query.After)
	if len(excerpt.Text) == 0 && query.Wait > 0 {
		select {
		case <-grown:
			excerpt, _ = o.excerpt(query.After)
		case <-time.After(query.Wait):
		}
	}
	return excerpt
}

func (o *Output) excerpt(after int64) (_ Excerpt, grown <-chan struct{}) {
	o.mu.Lock()
	defer o.mu.Unlock()
	size, last := 0, after
	for _, w := range o.writes {
		if w.at > after {
			size, last = size+w.size, w.at
		}
	}
	if o.grown == nil {
		o.grown = make(chan struct{})
	}
	return Excerpt{Text: slices.Clone(o.last[max(0, len(o.last)-size):]), Last: last}, o.grown
}

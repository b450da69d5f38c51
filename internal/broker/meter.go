package broker

import (
	"slices"
	"time"

	"github.com/offstage-dev/offstage/internal/lease"
	"github.com/offstage-dev/offstage/internal/text"
	"github.com/offstage-dev/offstage/protocol"
)

// maxRecent is how many events are kept for somebody who looks later.
const maxRecent = 100

// Meter counts and times what a broker does. It must be safe for concurrent use, and must not block.
type Meter interface {
	Saw(protocol.Event)
	// Answered reports a request for a lease: granted, unless there is a refusal.
	Answered(withBrowser bool, took time.Duration, refusal *protocol.Error)
	// Started reports the start of a "browser", or the start or scrub of a "desktop".
	Started(kind string, took time.Duration, err error)
}

// request is one for a lease that has yet to be answered.
type request struct {
	since       time.Time
	withBrowser bool
}

func (b *Broker) meterRequest(event lease.Event) {
	if a, ok := event.(lease.Acquire); ok {
		b.requests[a.Ticket] = request{since: time.Now(), withBrowser: a.Browser != nil}
	}
}

func (b *Broker) meterReply(reply lease.Reply) {
	if r, ok := b.requests[reply.Ticket]; ok {
		delete(b.requests, reply.Ticket)
		b.opts.Meter.Answered(r.withBrowser, time.Since(r.since), reply.Err)
	}
}

func (b *Broker) remember(e protocol.Event) {
	b.opts.Meter.Saw(e)
	// These would only say again what the event beside them says.
	if e.Event != protocol.EventHeld && e.State != protocol.SurfaceLeased && e.State != protocol.SurfaceStopping {
		e.Tag = text.Clip(e.Tag, 200)
		b.recent = append(b.recent[max(0, len(b.recent)+1-maxRecent):], e)
	}
}

// Recent returns the latest events, oldest first.
func (b *Broker) Recent() []protocol.Event {
	recent := make(chan []protocol.Event, 1)
	if !b.doAndWait(func() { recent <- slices.Clone(b.recent) }) {
		return nil
	}
	return <-recent
}

package broker

import (
	"slices"
	"time"

	"github.com/offstage-dev/offstage/internal/lease"
	"github.com/offstage-dev/offstage/internal/util/text"
	"github.com/offstage-dev/offstage/protocol"
)

// maxRecent is how many events are kept for Recent.
const maxRecent = 100

// Meter counts and times what a broker does. It must be safe for concurrent use, and must not block.
type Meter interface {
	Saw(protocol.Event)
	// Answered reports the answer to a lease request. The refusal is nil if the lease was granted.
	Answered(withBrowser bool, took time.Duration, refusal *protocol.Error)
	// Started reports the start of a "browser", or the start or scrub of a "desktop".
	Started(kind string, took time.Duration, err error)
}

// request holds what the meter needs to know about an unanswered lease request.
type request struct {
	since       time.Time
	withBrowser bool
}

func (b *Broker) meterRequest(event lease.Event) {
	as, _ := event.(lease.As)
	if a, ok := as.Event.(lease.Acquire); ok {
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
	// Skip the events that only repeat what a neighbouring event says.
	if e.Event != protocol.EventHeld && e.State != protocol.SurfaceLeased && e.State != protocol.SurfaceStopping {
		e.Tag = text.Clip(e.Tag, 200)
		b.recent = append(b.recent[max(0, len(b.recent)+1-maxRecent):], e)
	}
}

// Recent returns the latest events that the user may see, oldest first. A link to one lease gets none, because even
// that lease's events may name others.
func (a *Access) Recent() []protocol.Event {
	recent := make(chan []protocol.Event, 1)
	if a.caller.Only != 0 || !a.b.doAndWait(func() { recent <- slices.Clone(a.b.recent) }) {
		return nil
	}
	return slices.DeleteFunc(<-recent, func(e protocol.Event) bool { return !a.sees(e) })
}

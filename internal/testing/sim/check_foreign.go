package sim

import (
	"slices"

	"github.com/offstage-dev/offstage/internal/lease"
	"github.com/offstage-dev/offstage/protocol"
)

func (c *checker) acknowledgeForgotten(id lease.SurfaceID) { c.forgotten = append(c.forgotten, id) }

// setAside reports whether a stored browser is foreign, and if so records what must happen to it.
func (c *checker) setAside(record lease.SurfaceRecord) bool {
	if b := c.world.browsers[record.ID]; b != nil {
		must(record.Allocator == b.Allocator || b.hidden, "foreign: a browser is stored with the allocator that started it", record.ID)
	}
	if record.Allocator == c.rules.Allocator {
		return false
	}
	must(!slices.Contains(c.forgotten, record.ID) || record.Reason == lease.ReasonReconcile, "foreign: an acknowledged end is final", record.ID)
	if c.problemsDue++; record.Fixed {
		c.dropsDue[record.ID] = true
	} else {
		c.foreign[record.ID] = record
	}
	return true
}

func (c *checker) isForeign(id lease.SurfaceID) bool {
	_, foreign := c.foreign[id]
	return foreign
}

func (c *checker) endForeign(e lease.EndSurface) {
	delete(c.foreign, e.Surface)
	c.dropsDue[e.Surface], c.expected[e.Ticket] = true, true
	c.problemsDue++
}

// successor checks the answer of CheckSuccessor.
func (c *checker) successor(allocator string, refusal error) {
	switch leased := c.anyLease(c.hasReusable); {
	case allocator == c.rules.Allocator || len(c.surfaces) == 0:
		must(refusal == nil, "foreign: a successor that strands nothing is accepted", allocator)
	case !c.rules.Fixed || leased:
		must(refusal != nil, "foreign: a successor that would strand a browser or end a lease is refused", allocator)
	case !c.anyRequest((*request).wantsBrowser):
		must(refusal == nil, "foreign: an idle fixed browser is no obstacle to a successor", allocator)
	}
}

func (c *checker) checkForeign(out lease.Output) {
	if len(c.foreign)+c.problemsDue == 0 {
		return
	}
	for _, write := range out.Writes {
		switch w := write.(type) {
		case lease.PutSurface:
			must(!c.isForeign(w.Surface.ID), "foreign: a browser's record is left as it is", w.Surface.ID)
		case lease.DropSurface:
			must(!c.isForeign(w.Surface.ID), "foreign: a browser is forgotten only when an operator says so", w.Surface.ID)
			delete(c.dropsDue, w.Surface.ID)
		}
	}
	for _, effect := range out.Effects {
		notice, _ := effect.(lease.Notice)
		c.problemsDue -= count(notice.Event.Event == protocol.EventProblem)
	}
	must(len(c.dropsDue) == 0, "foreign: a browser that needs no stop leaves the store", c.dropsDue)
	must(c.problemsDue <= 0, "foreign: a browser is never set aside or forgotten silently")
	c.problemsDue = 0
}

package sim

import (
	"maps"

	"github.com/offstage-dev/offstage/internal/lease"
)

// This file has the actions of an operator who changes the allocator between brokers.

const fixedAllocator = "static"

func (s *sim) someAllocator() string { return oneOf(s, "local", "local", "docker", fixedAllocator) }

// useAllocator sets the allocator of the next broker.
func (s *sim) useAllocator(name string) {
	rules := &s.plan.rules
	if name == rules.Allocator {
		return
	}
	s.log("the allocator is now %s", name)
	rules.Allocator, rules.Fixed, rules.Browsers = name, name == fixedAllocator, 1+s.IntN(4)
	if rules.Fixed {
		rules.Browsers = 1
	}
	// No broker is responsible for these any more: a fixed browser is never stopped, and only the old allocator could
	// have found an orphan.
	maps.DeleteFunc(s.world.browsers, func(_ lease.SurfaceID, b *browser) bool { return b.Fixed || b.hidden })
}

// replace hands over to a broker that may have another allocator. The running broker is asked first, but the
// operator sometimes kills it when it objects.
func (s *sim) replace() {
	next := s.someAllocator()
	err := s.broker.machine.CheckSuccessor(next)
	s.check.successor(next, err)
	if err == nil || s.chance(0.5) {
		s.crash()
		s.useAllocator(next)
	}
}

// resolveForeign follows one of the two pieces of advice that the broker gives about a foreign browser.
func (s *sim) resolveForeign() {
	id, ok := someKey(s, s.check.foreign)
	switch {
	case !ok:
	case s.chance(0.5):
		old := s.check.foreign[id].Allocator
		s.crash()
		s.useAllocator(old)
	default:
		delete(s.world.browsers, id)
		s.step(lease.EndSurface{Surface: id, Ticket: s.ticket(func(lease.Reply) { s.check.acknowledgeForgotten(id) })})
	}
}

package lease

import (
	"fmt"
	"slices"
	"strings"

	"github.com/offstage-dev/offstage/internal/text"
	"github.com/offstage-dev/offstage/protocol"
)

// lack is one thing that a waiter is short of, and who has it.
type lack struct {
	what    string
	holders []*lease
	// passing is how much of it is tied up otherwise, and will free itself: dirty
	// desktops, or browsers that are starting or stopping.
	passing int
}

// scarcity is what is short just now, worked out once for any number of waiters.
type scarcity struct {
	m              *Machine
	slot, browser  lack
	noSlot, noRoom bool
}

func (m *Machine) scarcity() scarcity {
	s := scarcity{m: m, slot: lack{what: protocol.LacksSlot}, browser: lack{what: protocol.LacksBrowser}}
	s.noSlot = m.freeSlots() == 0
	for _, slot := range m.slots[:m.cfg.Max] {
		if slot.lease != nil {
			s.slot.holders = append(s.slot.holders, slot.lease)
		} else {
			s.slot.passing++
		}
	}
	for _, surface := range m.surfaces {
		if surface.lease != nil {
			s.browser.holders = append(s.browser.holders, surface.lease)
		} else if !surface.Retained || surface.stopping() {
			s.browser.passing++
		}
	}
	s.noRoom = len(m.surfaces)-s.browser.passing >= m.cfg.Browsers
	return s
}

func (s scarcity) lacks(a *asker) []lack {
	var lacks []lack
	if a.slot && s.noSlot {
		lacks = append(lacks, s.slot)
	}
	if a.Browser == nil {
		return lacks
	}
	switch holder, warm := s.m.holders[a.profile], s.m.surfaceOf(a.profile); {
	case holder != nil:
		lacks = append(lacks, lack{what: protocol.LacksProfile, holders: []*lease{holder}})
	case warm != nil && warm.stopping():
		lacks = append(lacks, lack{what: protocol.LacksProfile, passing: 1})
	case len(lacks) == 0 || warm == nil && s.noRoom:
		lacks = append(lacks, s.browser)
	}
	return lacks
}

// explain says what a waits for and who has it, to follow "waiting for".
func (m *Machine) explain(a *asker) string {
	var parts []string
	for _, l := range m.scarcity().lacks(a) {
		var what, others string
		switch l.what {
		case protocol.LacksSlot:
			what, others = fmt.Sprintf("a slot (--max is %d)", m.cfg.Max), fmt.Sprintf("%d dirty (see offstage end --slot)", l.passing)
		case protocol.LacksBrowser:
			what, others = fmt.Sprintf("a browser (--browsers is %d)", m.cfg.Browsers), fmt.Sprintf("%d starting or stopping", l.passing)
		case protocol.LacksProfile:
			what, others = fmt.Sprintf("profile %q", a.profile), "its last browser is still stopping"
		}
		const named = 3
		var who []string
		for _, holder := range l.holders[:min(named, len(l.holders))] {
			who = append(who, holder.String())
		}
		if more := len(l.holders) - named; more > 0 {
			who = append(who, fmt.Sprintf("%d more", more))
		}
		if len(who) > 0 {
			what += ", held by " + strings.Join(who, ", ")
		}
		if l.passing > 0 {
			what += ", " + others
		}
		parts = append(parts, what)
	}
	return strings.Join(parts, "; and for ")
}

// describe follows a subject with its tag, if there is one.
func describe(subject, tag string) string {
	if tag == "" {
		return subject
	}
	return fmt.Sprintf("%s (%s)", subject, text.Safe(text.Clip(tag, 80)))
}

// deadlock returns the lease that a runs inside, if a can never be served: all
// of something that it lacks is with leases whose own commands wait for it.
func (m *Machine) deadlock(a *asker) *lease {
	short := m.scarcity()
	for _, l := range short.lacks(a) {
		own := slices.IndexFunc(l.holders, a.runsInside)
		if own < 0 || l.passing > 0 {
			continue
		}
		mayEnd := slices.Clone(l.holders)
		for other := range m.queue.all() {
			if slices.ContainsFunc(short.lacks(other), func(o lack) bool { return o.what == l.what }) {
				mayEnd = slices.DeleteFunc(mayEnd, other.runsInside)
			}
		}
		if len(mayEnd) == 0 {
			return l.holders[own]
		}
	}
	return nil
}

func (a *asker) runsInside(l *lease) bool {
	return slices.ContainsFunc(l.Holds, func(h Holder) bool { return h.Shim && slices.Contains(a.Ancestors, h.PID) })
}

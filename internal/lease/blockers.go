package lease

import (
	"fmt"
	"iter"
	"slices"
	"strings"

	"github.com/offstage-dev/offstage/internal/text"
	"github.com/offstage-dev/offstage/protocol"
)

// lack is one thing that a waiter is short of, and who has it.
type lack struct {
	what    string
	holders iter.Seq[*lease]
	held    int // how many holders there are
	// passing says how more of it is tied up, in ways that will end by themselves.
	passing []string
}

func (l lack) firstHolders(n int) (first []*lease) {
	for holder := range l.holders {
		if len(first) == n {
			break
		}
		first = append(first, holder)
	}
	return first
}

func (m *Machine) lacks(a *asker) (lacks []lack) {
	if a.slot && !a.sitting && m.unpromisedSlots() <= 0 {
		lacks = append(lacks, m.slotLack())
	}
	if a.Browser == nil {
		return lacks
	}
	profileLack := func(holders []*lease, passing ...string) lack {
		return lack{what: protocol.LacksProfile, holders: slices.Values(holders), held: len(holders), passing: passing}
	}
	switch p, warm := m.profiles[a.profile], m.surfaceOf(a.profile); {
	case p.holder != nil:
		return append(lacks, profileLack([]*lease{p.holder}))
	case warm != nil && warm.stopping():
		return append(lacks, profileLack(nil, "its last browser is still stopping"))
	case p.sitter != nil && p.sitter.Before(a):
		return append(lacks, profileLack(nil, "promised to an earlier request"))
	case len(lacks) == 0 || a.browser && warm == nil && m.room()+m.pool.passing <= 0:
		return append(lacks, m.browserLack())
	}
	return lacks
}

func (m *Machine) slotLack() lack {
	slots := m.slots[:m.cfg.Max]
	l := lack{what: protocol.LacksSlot, holders: func(yield func(*lease) bool) {
		for _, s := range slots {
			if s.lease != nil && !yield(s.lease) {
				return
			}
		}
	}}
	for range l.holders {
		l.held++
	}
	free := m.freeSlots()
	if n := len(slots) - l.held - free; n > 0 {
		l.passing = append(l.passing, fmt.Sprintf("%d dirty (see offstage end --slot)", n))
	}
	if free > 0 {
		l.passing = append(l.passing, fmt.Sprintf("%d promised to an earlier request", free))
	}
	return l
}

func (m *Machine) browserLack() lack {
	l := lack{what: protocol.LacksBrowser, held: m.pool.leased.len(), holders: func(yield func(*lease) bool) {
		for s := range m.pool.leased.all() {
			if !yield(s.lease) {
				return
			}
		}
	}}
	if m.pool.passing > 0 {
		l.passing = []string{fmt.Sprintf("%d starting or stopping", m.pool.passing)}
	}
	return l
}

// explain says what a waits for and who has it, to follow "waiting for".
func (m *Machine) explain(a *asker) string {
	var parts []string
	for _, l := range m.lacks(a) {
		var what string
		switch l.what {
		case protocol.LacksSlot:
			what = fmt.Sprintf("a slot (--max is %d)", m.cfg.Max)
		case protocol.LacksBrowser:
			what = fmt.Sprintf("a browser (--browsers is %d)", m.cfg.Browsers)
		case protocol.LacksProfile:
			what = fmt.Sprintf("profile %q", a.profile)
		}
		const named = 3
		var who []string
		for _, holder := range l.firstHolders(named) {
			who = append(who, holder.String())
		}
		if more := l.held - named; more > 0 {
			who = append(who, fmt.Sprintf("%d more", more))
		}
		if len(who) > 0 {
			what += ", held by " + strings.Join(who, ", ")
		}
		parts = append(parts, strings.Join(append([]string{what}, l.passing...), ", "))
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

// enclosing returns the leases whose command is among a process's ancestors.
func (m *Machine) enclosing(ancestors []int) (leases []*lease) {
	for _, pid := range ancestors {
		if shim, ok := m.shims[pid]; ok {
			leases = append(leases, m.processes[shim]...)
		}
	}
	for _, l := range leases {
		if l.nested == nil {
			l.nested = map[*asker]bool{}
		}
	}
	return leases
}

// deadlock returns the lease that a runs inside, if a can never be served: all
// of something that it lacks is with leases whose own commands wait for it.
func (m *Machine) deadlock(a *asker) *lease {
	if len(a.inside) == 0 {
		return nil
	}
	for _, l := range m.lacks(a) {
		var own *lease
		for holder := range l.holders {
			if len(l.passing) > 0 || !m.awaits(holder, l.what) {
				own = nil
				break
			}
			if holder.nested[a] {
				own = holder
			}
		}
		if own != nil {
			return own
		}
	}
	return nil
}

// awaits says whether a request from inside l lacks that thing.
func (m *Machine) awaits(l *lease, what string) bool {
	for a := range l.nested {
		if slices.ContainsFunc(m.lacks(a), func(l lack) bool { return l.what == what }) {
			return true
		}
	}
	return false
}

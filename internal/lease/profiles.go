package lease

import "github.com/offstage-dev/offstage/protocol"

// profile is who has a profile and who wants it, for as long as anybody does.
// The one named "" has only lanes, for the requests that want no profile.
type profile struct {
	name      string
	holder    *lease
	surfaces  []*surface // one at most, but for orphans
	sitter    *asker     // to whom it is promised
	lanes     [gates]lane
	retainers int  // requests to retain it that have yet to be answered
	retained  bool // it counts against the limit on retention
}

// lane is waiters that need the same things: if the first cannot be served, none can.
type lane struct {
	askers sorted[*asker]
	front  *asker // the first, while it is in queue.fronts
	gate   gate   // under which it is there
}

// profile finds or makes an entry. Whoever changes it calls fileProfile.
func (m *Machine) profile(name string) *profile {
	p := m.profiles[name]
	if p == nil {
		p = &profile{name: name}
		m.profiles[name] = p
	}
	return p
}

func (m *Machine) surfaceOf(name string) *surface {
	if p := m.profiles[name]; p != nil && len(p.surfaces) > 0 && !m.cfg.Fixed {
		return p.surfaces[0]
	}
	return nil
}

func (m *Machine) setHolder(name string, l *lease) {
	if name != "" {
		p := m.profile(name)
		p.holder = l
		m.fileProfile(p)
	}
}

func (m *Machine) countRetainer(a *asker, n int) {
	if a.retain {
		p := m.profile(a.profile)
		p.retainers += n
		m.fileProfile(p)
	}
}

// fileProfile brings the queue's fronts, and the count of retained profiles, up to date with p.
func (m *Machine) fileProfile(p *profile) {
	busy, ownPlace := p.holder != nil, false
	if len(p.surfaces) > 0 {
		s := p.surfaces[0]
		busy, ownPlace = busy || s.failures > 0, s.Retained && !s.stopping()
	}
	wanted := p.sitter != nil
	for g := range gates {
		l := &p.lanes[g]
		front := l.askers.first()
		wanted = wanted || front != nil
		if busy || front != nil && p.sitter != nil && p.sitter.Before(front) {
			front = nil
		}
		if ownPlace {
			g &^= gatePlace
		}
		m.queue.setFront(l, front, g)
	}

	retained := ownPlace || p.retainers > 0
	m.retained += count(retained) - count(p.retained)
	p.retained = retained
	if p.name != "" && !wanted && !retained && p.holder == nil && len(p.surfaces) == 0 {
		delete(m.profiles, p.name)
	}
}

func (q *queue) setFront(l *lane, front *asker, g gate) {
	if l.front == front && l.gate == g {
		return
	}
	if l.front != nil {
		q.fronts[l.gate].set(l.front, false)
	}
	if l.front, l.gate = front, g; front != nil {
		q.fronts[g].set(front, true)
	}
}

// checkMode refuses what would need a retained surface to be stopped.
func (m *Machine) checkMode(a *asker) *protocol.Error {
	s := m.surfaceOf(a.profile)
	if s == nil || !s.Retained || s.stopping() || a.fits(s) {
		return nil
	}
	mode := "headed"
	if s.Headless {
		mode = "headless"
	}
	return protocol.Errorf(protocol.ProfileMode, "profile %q is retained in a %s browser; stop that first with: offstage end --surface %s", a.profile, mode, s.ID)
}

// recheckModes has checkMode applied to those who were waiting before a profile was retained.
func (m *Machine) recheckModes(name string) {
	p := m.profile(name)
	for g := range gates {
		m.queue.undecided = append(m.queue.undecided, p.lanes[g].askers.list()...)
	}
}

// checkReserve keeps one place under the cap that retention cannot take, so
// that other requests are always served in the end. If the cap has been lowered
// too far, it refuses a retained profile too, whose browser may have to be replaced.
func (m *Machine) checkReserve(name string) *protocol.Error {
	p := m.profiles[name]
	if others := m.retained - count(p != nil && p.retained); others < m.cfg.Browsers-1 {
		return nil
	}
	return protocol.Errorf(protocol.RetainedLimit, "at most %d of the %d browsers may be retained; raise --browsers, or stop one with offstage end --surface",
		m.cfg.Browsers-1, m.cfg.Browsers)
}

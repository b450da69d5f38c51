package lease

import (
	"iter"
	"time"
)

// findBrowser says whether a can have its browser now, and which warm one if
// not a new one. It stops a's profile if that is warm in another mode.
func (m *Machine) findBrowser(a *asker) (warm *surface, now bool) {
	if s := m.surfaceOf(a.profile); s != nil {
		switch {
		case s.leaving():
		case a.fits(s):
			return s, true
		default:
			m.claim(s, ReasonModeChange)
		}
		return nil, false
	}
	if !a.browser {
		return nil, true
	}
	for s := range m.spareBrowsers() {
		if m.cfg.Fixed || a.profile == "" && a.copyOf == "" && !a.retried && a.fits(s) {
			return s, true
		}
	}
	return nil, m.room() > 0
}

func (a *asker) fits(s *surface) bool { return a.browser && a.headless == s.Headless }

// makeWay reclaims a place, unless one that nobody is promised will come free by itself.
func (m *Machine) makeWay() {
	for m.unpromisedPlaces() <= 0 && m.pool.unused.len() > 0 {
		switch s := m.pool.unused.first().surface; {
		case s.starting():
			s.awaited = true
			m.file(s)
		case m.overdue(s):
			m.claim(s, ReasonIdleTTL) // which was only waiting for the listing
		default:
			m.claim(s, ReasonPressure)
		}
	}
}

// sparePause keeps a spare's start from slowing the first moments of the lease that used up the last one.
const sparePause = 500 * time.Millisecond

// demand is what spare browsers follow.
type demand struct {
	lastAsked [2]time.Time // for a headed throwaway, and a headless one
	pause     alarm
}

func (m *Machine) noteDemand(n needs) {
	if n.profile == "" && n.copyOf == "" && !m.cfg.Fixed {
		m.demand.lastAsked[count(n.headless)] = m.now
		m.alarms.set(&m.demand.pause, m.now.Add(sparePause), func() {})
	}
}

func (m *Machine) spareBrowsers() iter.Seq[*surface] {
	return func(yield func(*surface) bool) {
		for unused := range m.pool.unused.all() {
			if !unused.spare || !yield(unused.surface) {
				return
			}
		}
	}
}

func (m *Machine) makeSpareBrowsers() {
	if m.demand.pause.isSet() || m.pool.pending > 0 {
		return
	}
	for mode, asked := range m.demand.lastAsked {
		if asked.IsZero() || m.now.Sub(asked) >= m.cfg.IdleTTL {
			continue
		}
		headless, missing := mode == 1, m.cfg.Spares
		for s := range m.spareBrowsers() {
			missing -= count(s.Headless == headless)
		}
		for ; missing > 0 && m.room() > 0; missing-- {
			m.launch(SurfaceRecord{Headless: headless})
		}
	}
}

package lease

import (
	"errors"
	"time"

	"github.com/offstage-dev/offstage/protocol"
)

// listPatience is how long idle stops wait for the allocator's listing.
const listPatience = 250 * time.Millisecond

// sweep is the reconciling step. The other three follow every event: see Step.
type sweep struct {
	next     alarm
	patience alarm
	// asked is each surface there has been since the listing in flight was asked
	// for, and whether the listing should have it. It is nil between listings.
	asked map[SurfaceID]bool
	// unsure says that orphans may be about: the last listing failed, or we took its word that a surface had gone.
	unsure bool
	// lapsed have reached their idle deadline, and are stopped once the listing is in.
	lapsed []*surface
}

// planSweep leaves a broker with no browsers asleep.
func (m *Machine) planSweep() {
	if len(m.pool.byID) == 0 && !m.sweep.unsure {
		m.alarms.clear(&m.sweep.next)
	} else if !m.sweep.next.isSet() {
		m.alarms.set(&m.sweep.next, m.now.Add(m.cfg.SweepInterval), m.beginSweep)
	}
}

func (m *Machine) awaitIdleTTL(s *surface) {
	if m.lapses(s) {
		m.alarms.set(&s.alarm, s.IdleSince.Add(m.cfg.IdleTTL), func() {
			m.sweep.lapsed = append(m.sweep.lapsed, s)
			m.beginSweep()
		})
	}
}

func (m *Machine) beginSweep() {
	if m.sweep.asked != nil {
		return
	}
	m.sweep.asked = map[SurfaceID]bool{}
	for _, s := range m.pool.byID {
		m.sweep.asked[s.ID] = !s.starting()
	}
	m.alarms.set(&m.sweep.patience, m.now.Add(listPatience), func() {})
	m.emit(ListSurfaces{})
}

func (e SurfacesListed) apply(m *Machine) {
	asked := m.sweep.asked
	m.sweep.asked, m.sweep.unsure = nil, e.Err != nil
	m.alarms.clear(&m.sweep.patience)
	if m.stopping && len(m.stoppers) == 0 {
		return // the broker is about to exit, so orphans are its successor's to stop
	}
	if e.Err != nil {
		m.problem("the browsers could not be listed: %v", e.Err) // which does not make them gone
		return
	}
	listed := map[SurfaceID]bool{}
	for _, found := range e.Surfaces {
		listed[found.ID] = true
		_, known := asked[found.ID]
		if !known && m.pool.byID[found.ID] == nil && m.findForeign(found.ID) < 0 {
			m.claim(m.addSurface(SurfaceRecord{ID: found.ID, Profile: found.Profile, Handle: found.Handle}), ReasonReconcile)
		}
	}
	for _, s := range m.pool.all.list() {
		if !asked[s.ID] || listed[s.ID] || s.stopping() {
			continue
		}
		s.State, s.Reason = protocol.SurfaceStopping, ReasonSurfaceFailed
		m.evict(s, true, ReasonSurfaceFailed, errors.New("its allocator no longer has it"))
		m.drop(s)
		m.sweep.unsure = true
	}
}

func (m *Machine) stopIdle() {
	if m.sweep.patience.isSet() {
		return
	}
	for _, s := range m.sweep.lapsed {
		if m.overdue(s) {
			m.claim(s, ReasonIdleTTL)
		}
	}
	m.sweep.lapsed = nil
}

func (m *Machine) overdue(s *surface) bool {
	return m.lapses(s) && m.now.Sub(s.IdleSince) >= m.cfg.IdleTTL
}

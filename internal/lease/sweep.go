package lease

import (
	"errors"
	"slices"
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
	// failed says that the last listing was not had, so orphans may be about.
	failed bool
}

// planSweep leaves a broker with no browsers asleep.
func (m *Machine) planSweep() {
	if len(m.surfaces) == 0 && !m.sweep.failed {
		m.alarms.clear(&m.sweep.next)
	} else if !m.sweep.next.isSet() {
		m.alarms.set(&m.sweep.next, m.now.Add(m.cfg.SweepInterval), m.beginSweep)
	}
}

func (m *Machine) awaitIdleTTL(s *surface) {
	if m.lapses(s) {
		m.alarms.set(&s.alarm, s.IdleSince.Add(m.cfg.IdleTTL), m.beginSweep)
	}
}

func (m *Machine) beginSweep() {
	if m.sweep.asked != nil {
		return
	}
	m.sweep.asked = map[SurfaceID]bool{}
	for _, s := range m.surfaces {
		m.sweep.asked[s.ID] = !s.starting()
	}
	m.alarms.set(&m.sweep.patience, m.now.Add(listPatience), func() {})
	m.emit(ListSurfaces{})
}

func (e SurfacesListed) apply(m *Machine) {
	asked := m.sweep.asked
	m.sweep.asked, m.sweep.failed = nil, e.Err != nil
	m.alarms.clear(&m.sweep.patience)
	if e.Err != nil {
		m.problem("the browsers could not be listed: %v", e.Err) // which does not make them gone
		return
	}
	listed := map[SurfaceID]bool{}
	for _, found := range e.Surfaces {
		listed[found.ID] = true
		_, known := asked[found.ID]
		if !known && m.surface(found.ID) == nil {
			orphan := &surface{SurfaceRecord: SurfaceRecord{ID: found.ID, Profile: found.Profile, Handle: found.Handle}}
			m.surfaces = append(m.surfaces, orphan)
			m.claim(orphan, ReasonReconcile)
		}
	}
	for _, s := range slices.Clone(m.surfaces) {
		if !asked[s.ID] || listed[s.ID] || s.stopping() {
			continue
		}
		s.State, s.Reason = protocol.SurfaceStopping, ReasonSurfaceFailed
		m.evict(s, true, ReasonSurfaceFailed, errors.New("its allocator no longer has it"))
		m.drop(s)
	}
}

func (m *Machine) stopIdle() {
	if m.sweep.patience.isSet() {
		return
	}
	for _, s := range m.surfaces {
		if m.lapses(s) && m.now.Sub(s.IdleSince) >= m.cfg.IdleTTL {
			m.claim(s, ReasonIdleTTL)
		}
	}
}

package lease

import (
	"time"

	"github.com/offstage-dev/offstage/internal/lease/wording"
)

// listTimeout is how long idle stops wait for the allocator's listing.
const listTimeout = 250 * time.Millisecond

// sweep is the state of the periodic reconciliation of the pool with the allocator's listing. Expiring waiters,
// stopping idle browsers and admitting requests are done at every event instead; see Step.
type sweep struct {
	next         alarm
	listDeadline alarm
	// asked has an entry for each browser that has existed since the listing in flight was requested. The value is
	// true if the listing should include the browser. The map is nil between listings.
	asked map[SurfaceID]bool
	// mayHaveOrphans is set if the last listing failed, or if a browser was dropped only because that listing
	// omitted it.
	mayHaveOrphans bool
	// expired holds the browsers that have reached their idle deadline. They are stopped once the listing arrives.
	expired []*surface
}

// planSweep schedules the next sweep. It schedules none if there are no browsers, so that an idle broker does
// not wake up.
func (m *Machine) planSweep() {
	if len(m.pool.byID) == 0 && !m.sweep.mayHaveOrphans {
		m.alarms.clear(&m.sweep.next)
	} else if !m.sweep.next.isSet() {
		m.alarms.set(&m.sweep.next, m.now.Add(m.cfg.SweepInterval), m.beginSweep)
	}
}

func (m *Machine) awaitIdleTTL(s *surface) {
	if s.expiresWhenIdle() {
		m.alarms.set(&s.alarm, s.IdleSince.Add(m.cfg.IdleTTL), func() {
			m.sweep.expired = append(m.sweep.expired, s)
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
	m.alarms.set(&m.sweep.listDeadline, m.now.Add(listTimeout), func() {})
	m.emit(ListSurfaces{})
}

func (e SurfacesListed) apply(m *Machine) {
	asked := m.sweep.asked
	m.sweep.asked, m.sweep.mayHaveOrphans = nil, e.Err != nil
	m.alarms.clear(&m.sweep.listDeadline)
	if m.stopping && len(m.shutdownWaiters) == 0 {
		return // the broker is about to exit, so the next broker must stop any orphans
	}
	if e.Err != nil {
		m.problem(wording.NotListed(e.Err)) // an error does not mean that they are gone
		return
	}
	listed := map[SurfaceID]bool{}
	for _, found := range e.Surfaces {
		listed[found.ID] = true
		_, known := asked[found.ID]
		if !known && m.pool.byID[found.ID] == nil && m.findForeign(found.ID) < 0 {
			m.beginStop(m.addSurface(SurfaceRecord{ID: found.ID, Profile: found.Profile, Handle: found.Handle}), ReasonReconcile)
		}
	}
	for _, s := range m.pool.all.list() {
		if !asked[s.ID] || listed[s.ID] || s.stopping() {
			continue
		}
		s.Reason = ReasonSurfaceFailed
		m.moveBrowser(s, browserGone)
		m.evict(s, true, ReasonSurfaceFailed, wording.ErrNotListed)
		m.forget(s)
		m.sweep.mayHaveOrphans = true
	}
}

func (m *Machine) stopIdle() {
	if m.sweep.listDeadline.isSet() {
		return
	}
	for _, s := range m.sweep.expired {
		if m.overdue(s) {
			m.beginStop(s, ReasonIdleTTL)
		}
	}
	m.sweep.expired = nil
}

func (m *Machine) overdue(s *surface) bool {
	return s.expiresWhenIdle() && m.now.Sub(s.IdleSince) >= m.cfg.IdleTTL
}

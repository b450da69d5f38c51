package lease

import (
	"cmp"
	"slices"
	"time"

	"github.com/offstage-dev/offstage/protocol"
)

// pool holds every browser, with indexes so that no step has to scan them all. The functions that change a browser's
// state or its lease call reindex, and CheckIndexes verifies the result.
type pool struct {
	byID   map[SurfaceID]*surface
	all    sorted[*surface]
	leased sorted[*surface]
	unused sorted[reclaimable]
	added  uint64
	// foreign holds the browsers of another allocator. They are in none of the indexes above.
	foreign []SurfaceRecord

	freeing    int // browsers whose capacity will become free without further action
	transient  int // browsers that are neither leased nor kept running by retention or by a person
	controlled int // idle browsers that are kept running by a person
	pending    int // browsers whose lease is still starting
}

// indexState records which of the pool's indexes and counts include a browser.
type indexState struct {
	unused                                          reclaimable // zero if the browser is not in pool.unused
	leased, freeing, transient, controlled, pending bool
	charged                                         *user // the user against whose cap it counts, or nil
}

// reclaimable is an unused browser, with the values that decide how soon it is reclaimed.
type reclaimable struct {
	surface         *surface
	spare, starting bool
	idleSince       time.Time
}

// Before orders browsers for reclaiming. Spares come before profiles' browsers, then ready browsers before
// starting ones, and then the least recently used comes first.
func (a reclaimable) Before(b reclaimable) bool {
	return cmp.Or(
		count(b.spare)-count(a.spare),
		count(a.starting)-count(b.starting),
		a.idleSince.Compare(b.idleSince),
		cmp.Compare(a.surface.age, b.surface.age),
	) < 0
}

func (s *surface) Before(other *surface) bool { return s.age < other.age }

func count(b bool) int {
	if b {
		return 1
	}
	return 0
}

// headroom returns how many more browsers may be started. It is negative if orphans or a lowered limit have
// put the pool over the limit.
func (m *Machine) headroom() int { return m.cfg.Browsers - len(m.pool.byID) }

func (m *Machine) addSurface(record SurfaceRecord) *surface {
	m.pool.added++
	record.Allocator, record.Fixed = m.cfg.Allocator, m.cfg.Fixed
	s := &surface{SurfaceRecord: record, state: browserState(record.State), age: m.pool.added}
	m.pool.byID[s.ID] = s
	m.pool.all.set(s, true)
	if s.Profile != "" {
		p := m.profile(s.Profile)
		at := len(p.surfaces)
		if s.State == protocol.SurfaceReady {
			at = 0 // a restored browser comes before its profile's orphans, as it did before the restart
		}
		p.surfaces = slices.Insert(p.surfaces, at, s)
	}
	m.reindex(s)
	return s
}

func (m *Machine) removeSurface(s *surface) {
	delete(m.pool.byID, s.ID)
	m.pool.all.set(s, false)
	if p := m.profiles[s.Profile]; p != nil {
		p.surfaces = slices.DeleteFunc(p.surfaces, func(other *surface) bool { return other == s })
	}
	m.setIndexState(s, indexState{})
}

func (m *Machine) reindex(s *surface) { m.setIndexState(s, m.indexState(s)) }

func (m *Machine) indexState(s *surface) indexState {
	f := indexState{
		leased:     s.lease != nil,
		freeing:    s.leaving() && s.state != browserStopFailed,
		transient:  s.lease == nil && (s.stopping() || !s.policy().pinned) && !s.controlled(),
		controlled: s.controlled(),
		pending:    s.lease != nil && !s.lease.live(),
	}
	if !f.transient {
		f.charged = m.users[s.user()]
	}
	if f.transient && !s.leaving() {
		f.unused = reclaimable{surface: s, spare: s.spare(), starting: s.starting(), idleSince: s.IdleSince}
	}
	return f
}

func (m *Machine) setIndexState(s *surface, f indexState) {
	p, old := &m.pool, s.indexed
	s.indexed = f
	if old.unused.surface != nil {
		p.unused.set(old.unused, false)
	}
	if f.unused.surface != nil {
		p.unused.set(f.unused, true)
	}
	if f.leased != old.leased {
		p.leased.set(s, f.leased)
	}
	if f.charged != old.charged || f.leased != old.leased {
		m.charge(old.charged, s, -1, false)
		m.charge(f.charged, s, 1, f.leased)
	}
	p.freeing += count(f.freeing) - count(old.freeing)
	p.transient += count(f.transient) - count(old.transient)
	p.controlled += count(f.controlled) - count(old.controlled)
	p.pending += count(f.pending) - count(old.pending)
	if s.Profile != "" {
		m.unreserve(m.profile(s.Profile).reservedBy) // the start or stop that it was waiting for may be over
		m.reindexProfile(m.profile(s.Profile))
	}
}

func (m *Machine) charge(u *user, s *surface, change int, leased bool) {
	if u != nil {
		u.charged += change
		u.leased.set(s, leased)
		m.reindexUser(u)
	}
}

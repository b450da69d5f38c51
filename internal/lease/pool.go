package lease

import (
	"cmp"
	"slices"
	"time"
)

// pool is every surface, indexed so that no step need look at them all.
// Whoever changes a surface calls file.
type pool struct {
	byID   map[SurfaceID]*surface
	all    sorted[*surface]
	leased sorted[*surface]
	unused sorted[reclaimable]
	added  uint64
	// foreign are another allocator's, and in none of the above.
	foreign []SurfaceRecord

	coming  int // places that will come free by themselves
	passing int // surfaces that no lease has and that retention does not keep
	pending int // surfaces whose lease has yet to be granted
}

// filing is how a surface stands in the pool's indexes.
type filing struct {
	unused                           reclaimable // zero if it is not there
	leased, coming, passing, pending bool
}

// reclaimable is a surface that nobody uses, and its rank.
type reclaimable struct {
	surface         *surface
	spare, starting bool
	idleSince       time.Time
}

// Before puts spares before profiles, then what is ready before what is
// starting, then the least recently used first.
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

// room is how many places under the cap are free. Orphans, or a cap that was lowered, make it negative.
func (m *Machine) room() int { return m.cfg.Browsers - len(m.pool.byID) }

func (m *Machine) addSurface(record SurfaceRecord) *surface {
	m.pool.added++
	record.Allocator, record.Fixed = m.cfg.Allocator, m.cfg.Fixed
	s := &surface{SurfaceRecord: record, age: m.pool.added}
	m.pool.byID[s.ID] = s
	m.pool.all.set(s, true)
	if s.Profile != "" {
		p := m.profile(s.Profile)
		p.surfaces = append(p.surfaces, s)
	}
	m.file(s)
	return s
}

func (m *Machine) removeSurface(s *surface) {
	delete(m.pool.byID, s.ID)
	m.pool.all.set(s, false)
	if p := m.profiles[s.Profile]; p != nil {
		p.surfaces = slices.DeleteFunc(p.surfaces, func(other *surface) bool { return other == s })
	}
	m.refile(s, filing{})
}

func (m *Machine) file(s *surface) {
	f := filing{
		leased:  s.lease != nil,
		coming:  s.leaving() && s.failures == 0,
		passing: s.lease == nil && (s.stopping() || !s.Retained || m.cfg.Fixed),
		pending: s.lease != nil && !s.lease.live,
	}
	if f.passing && !s.leaving() {
		f.unused = reclaimable{surface: s, spare: s.spare(), starting: s.starting(), idleSince: s.IdleSince}
	}
	m.refile(s, f)
}

func (m *Machine) refile(s *surface, f filing) {
	p, old := &m.pool, s.filed
	s.filed = f
	if old.unused.surface != nil {
		p.unused.set(old.unused, false)
	}
	if f.unused.surface != nil {
		p.unused.set(f.unused, true)
	}
	if f.leased != old.leased {
		p.leased.set(s, f.leased)
	}
	p.coming += count(f.coming) - count(old.coming)
	p.passing += count(f.passing) - count(old.passing)
	p.pending += count(f.pending) - count(old.pending)
	if s.Profile != "" {
		m.stand(m.profile(s.Profile).sitter) // what it sat out may be over
		m.fileProfile(m.profile(s.Profile))
	}
}

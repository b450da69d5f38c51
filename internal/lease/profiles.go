package lease

import (
	"slices"

	"github.com/offstage-dev/offstage/internal/browser/spec"
	"github.com/offstage-dev/offstage/internal/lease/wording"
	"github.com/offstage-dev/offstage/protocol"
)

// profile tracks who holds a profile and who is waiting for it. The entry exists only while the profile is used
// or wanted. Each user also has one with no name, which uses only its lanes, for the requests that want no profile.
type profile struct {
	name       string
	holder     *lease
	surfaces   []*surface // at most one, unless there are orphans
	reservedBy *request   // the request that has reserved the profile
	lanes      [gates]lane
	retainers  int   // the number of unanswered requests to retain it
	retained   bool  // it counts against the limit on retention
	retainedBy *user // the user against whose cap it counts as retained
}

// lane holds waiters that need the same resources, so if the first cannot be served, none can.
type lane struct {
	requests sorted[*request]
	front    *request // the first request, while it is in its user's fronts
	gate     gate     // the index in those fronts
}

// profile returns the named entry, and creates it if necessary. Code that changes the entry must call
// reindexProfile.
func (m *Machine) profile(name string) *profile {
	p := m.profiles[name]
	if p == nil {
		p = &profile{name: name}
		m.profiles[name] = p
	}
	return p
}

// profileOf returns the entry in whose lanes req waits.
func (m *Machine) profileOf(req *request) *profile {
	if req.profile == "" {
		return &req.user.unnamed
	}
	return m.profile(req.profile)
}

func (m *Machine) surfaceOf(name string) *surface {
	if p := m.profiles[name]; p != nil && len(p.surfaces) > 0 && !p.surfaces[0].policy().shared {
		return p.surfaces[0]
	}
	return nil
}

func (m *Machine) setHolder(name string, l *lease) {
	if name != "" {
		p := m.profile(name)
		p.holder = l
		m.reindexProfile(p)
	}
}

func (m *Machine) countRetainer(req *request, n int) {
	if req.retain {
		p := m.profile(req.profile)
		p.retainers += n
		m.reindexProfile(p)
	}
}

// reindexProfile updates the fronts, the counts of retained profiles and the holder's parking after p has changed.
func (m *Machine) reindexProfile(p *profile) {
	for g := range gates {
		front, needs := p.front(g)
		m.setFront(&p.lanes[g], front, needs)
	}
	if p.holder != nil && p.holder.rested {
		m.reindexRested(p.holder)
	}
	retained := p.countsAsRetained()
	m.retained += count(retained) - count(p.retained)
	if p.retainedBy != nil {
		p.retainedBy.retained--
	}
	if p.retained, p.retainedBy = retained, nil; retained {
		if name, _ := Unqualify(p.name); m.users[name] != nil {
			p.retainedBy = m.users[name]
			p.retainedBy.retained++
		}
	}
	if p.name != "" && !p.inUse() {
		delete(m.profiles, p.name)
	}
}

// front returns the first request in a lane if the profile is available to it, and what else that request needs.
func (p *profile) front(lane gate) (front *request, needs gate) {
	front, needs = p.lanes[lane].requests.first(), lane
	if p.ownsCapacity() {
		needs &^= gateCapacity
	}
	stuck := len(p.surfaces) > 0 && p.surfaces[0].state == browserStopFailed
	if front == nil || p.holder != nil || stuck || p.reservedBy != nil && p.reservedBy.Before(front) {
		return nil, needs
	}
	return front, needs
}

// ownsCapacity reports whether the profile has a browser that will stay until it is next wanted.
func (p *profile) ownsCapacity() bool {
	return p.hasRetainedBrowser() || len(p.surfaces) > 0 && p.surfaces[0].controlled()
}

func (p *profile) hasRetainedBrowser() bool {
	return len(p.surfaces) > 0 && p.surfaces[0].policy().pinned && !p.surfaces[0].stopping()
}

func (p *profile) countsAsRetained() bool { return p.hasRetainedBrowser() || p.retainers > 0 }

func (p *profile) inUse() bool {
	return p.holder != nil || len(p.surfaces) > 0 || p.reservedBy != nil || p.retainers > 0 ||
		slices.ContainsFunc(p.lanes[:], func(l lane) bool { return l.requests.len() > 0 })
}

func (m *Machine) setFront(l *lane, front *request, g gate) {
	if l.front == front && l.gate == g {
		return
	}
	if last := l.front; last != nil {
		last.user.fronts[l.gate].set(last, false)
		defer m.reindexUser(last.user)
	}
	if l.front, l.gate = front, g; front != nil {
		front.user.fronts[g].set(front, true)
		m.reindexUser(front.user)
	}
}

// checkMode returns an error if serving req would require a retained browser to be stopped, or a browser to be
// stopped for one that could not open its profile. Only the allocator knows the engine of a profile that is not running.
func (m *Machine) checkMode(req *request) *protocol.Error {
	s := m.surfaceOf(req.profile)
	if s != nil && req.browser && !s.starting() && !s.stopping() && s.Engine != req.wanted.Engine {
		return spec.WrongEngine(public(s.Profile), s.Engine)
	}
	if s == nil || !s.policy().pinned || s.stopping() || req.fits(s) {
		return nil
	}
	return s.words().RetainedAs(s.Describe())
}

// recheckModes arranges for checkMode to be applied to the requests that were already waiting when a profile
// became retained.
func (m *Machine) recheckModes(name string) {
	p := m.profile(name)
	for g := range gates {
		m.queue.undecided = append(m.queue.undecided, p.lanes[g].requests.list()...)
	}
}

// checkRetainLimit returns an error if retaining the profile would leave no capacity for other browsers. Keeping
// room for one ensures that other requests are eventually served. If the limit has been lowered too far, it also
// refuses a profile that is already retained, because its browser may have to be replaced. The same rule applies within a user's cap.
func (m *Machine) checkRetainLimit(name string) *protocol.Error {
	p := m.profiles[name]
	if u := m.callingUser(); u.Browsers > 0 && u.retained-count(p != nil && p.retained) >= u.Browsers-1 {
		return wording.RetainedCap(u.Browsers)
	}
	if others := m.retained - count(p != nil && p.retained); others < m.cfg.Browsers-1 {
		return nil
	}
	return wording.RetainedLimit(m.cfg.Browsers)
}

package lease

import (
	"slices"
	"time"

	"github.com/offstage-dev/offstage/internal/lease/wording"
	"github.com/offstage-dev/offstage/protocol"
)

func (e Restore) apply(m *Machine) {
	m.leaseIDs.restore(e.Counters)
	m.surfaceIDs.restore(e.Counters)
	m.restorePlaces(e.Counters)
	m.lastCDPPort = int(e.Counters[counterCDPPort])
	for _, u := range e.Users {
		m.allow(u)
	}
	for _, port := range e.Ports {
		m.stable.put(port)
	}
	for _, bar := range e.Bars {
		m.bars.add(bar)
	}
	for _, record := range e.Surfaces {
		if record.Foreign(m.cfg.Allocator) {
			m.setAside(record)
		} else {
			m.addSurface(record)
		}
	}
	alive := map[Process]bool{}
	for _, p := range e.Alive {
		alive[p] = true
	}
	for _, record := range e.Leases {
		m.restoreLease(record, alive)
	}
	// This must follow the loop above, because a process that no longer keeps one lease may keep a later one.
	for _, p := range e.Alive {
		if m.processes[p] == nil {
			m.emit(Unwatch{Process: p})
		}
	}
	for _, found := range e.Desktops {
		m.restoreDesktop(found)
	}
	for _, s := range m.pool.all.list() {
		m.restoreSurface(s)
	}
	for _, l := range inOrder(m.leases) {
		if l.state == leaseRevoked {
			m.endTrees(l)
		}
		switch m.restoreOpen(l, e.Desktops); {
		case l.state != leaseGranted:
		case m.users[l.User] == nil: // the store was damaged
			m.revoke(l, ReasonOperator, wording.UserRemoved)
		case l.surface != nil && !l.surface.Confined && m.confines(m.users[l.User]):
			m.revoke(l, ReasonOperator, wording.NoLongerTrusted)
		case l.Surface == "" || l.surface != nil:
			m.noteBrowserUse(l)
		case l.OnDemand != nil:
			m.park(l, ReasonSurfaceFailed, wording.BrowserGone)
		default:
			m.revoke(l, ReasonSurfaceFailed, wording.BrowserGone)
		}
	}
	m.stopForbidden()
	if e.Counters[counterPrivate] != 0 { // the last broker may have died before it erased one
		m.emit(ListProfiles{})
	}
	m.beginSweep()
}

func (m *Machine) restoreLease(record Record, alive map[Process]bool) {
	l := &lease{Record: record, stored: true}
	m.history.name(l.Name, l.ID)
	if l.Revoked == "" {
		m.moveLease(l, leaseGranted)
	} else {
		m.moveLease(l, leaseRevoked)
	}
	l.Holds = slices.DeleteFunc(record.Survivors(), func(h Holder) bool { return !alive[h.Process] })
	l.Runners = slices.DeleteFunc(slices.Clone(l.Runners), func(p Process) bool { return !alive[p] })
	l.Expires = time.Time{}
	if l.Visited { // the restart disconnected its client, which gets a whole TTL to reconnect
		l.Visited, record.Expires = false, m.now.Add(l.TTL)
	}
	if record.Expires.After(m.now) {
		m.expireAt(l, m.now.Add(record.Expires.Sub(m.now))) // convert the stored time to the monotonic clock
	}
	if !l.kept() {
		m.alarms.clear(&l.expiry)
		m.write(DropLease{Lease: l.ID})
		if l.Name != "" { // so that the name can be forgotten in its turn
			m.history.add(l, record.reasonForLapse())
		}
		return
	}

	m.leases[l.ID] = l
	m.countLease(l, 1)
	for _, h := range l.Holds {
		m.indexHold(l, h)
	}
	for _, port := range l.Ports {
		m.ports[port] = true
	}
	if l.Slot != 0 {
		s := m.slotAt(l.Slot)
		if s.lease = l; l.Desktop == s.name {
			m.moveDesktop(s, desktopUsed)
			s.shown, s.spec = true, Spec{Screen: DefaultScreen}
		}
	}
	m.setHolder(l.Profile, l)
	if s := m.pool.byID[l.Surface]; s != nil && !s.stopping() {
		m.bind(l, s)
	}
	if l.Key != "" && l.state != leaseRevoked {
		m.keys[l.Key] = &request{lease: l}
	}
	if l.Name != "" && l.state != leaseRevoked {
		m.names[l.Name] = &request{lease: l}
	}
	m.emit(Open{Lease: l.Record})
	m.keepersChanged(l)
	m.announceLease(l, protocol.EventGranted, "restored", l.words().Restored(l.parts()))
	m.endStrays(l, true)
}

// reasonForLapse says why a stored lease ended while no broker ran.
func (r Record) reasonForLapse() string {
	switch {
	case r.Revoked != "":
		return r.Revoked
	case r.TTL > 0:
		return ReasonExpired
	}
	return ReasonExited
}

func (m *Machine) restoreDesktop(found FoundDesktop) {
	s := m.slotNamed(found.Name)
	switch {
	case s != nil && s.state == desktopUsed:
		s.spec = found.Spec
	case s != nil:
		s.shown = true
		m.prepare(s, found.Spec)
	case !slices.ContainsFunc(m.slots, func(s *slot) bool { return s.lease != nil && s.lease.Desktop == found.Name }):
		m.emit(DropDesktop{Name: found.Name})
	}
}

func (m *Machine) restoreSurface(s *surface) {
	switch {
	case s.lease != nil:
	case s.stopping():
		m.emit(StopSurface{Surface: s.SurfaceRecord})
	case s.starting():
		m.beginStop(s, ReasonReconcile) // we cannot tell how far its start got
	case s.state == browserLeased || s.policy().exclusive:
		m.returnSurface(s, true)
	default:
		s.IdleSince = m.now.Add(min(0, s.IdleSince.Sub(m.now)))
		m.reindex(s)
		m.awaitIdleTTL(s)
		m.tidy(s) // its last tidy may have been cut short
	}
}

// CountersAfterLoss returns counters for a store that has lost its own, given the lease ids that are known to have been used.
// Ids carry on from the number of seconds since 2020, which is far beyond what a broker that counted from 1 has reached. The lost
// leases may have left private profiles, so the broker is also told to look for those.
func CountersAfterLoss(now time.Time, used []ID) map[string]int64 {
	last := int64(now.Sub(time.Date(2020, time.January, 1, 0, 0, 0, 0, time.UTC)) / time.Second)
	for _, id := range used {
		last = max(last, int64(id)+idBlock)
	}
	return map[string]int64{counterLease: last, counterSurface: last, counterPrivate: 1}
}

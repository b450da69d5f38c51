package lease

import (
	"slices"
	"time"

	"github.com/offstage-dev/offstage/protocol"
)

func (e Restore) apply(m *Machine) {
	m.leaseIDs.restore(e.Counters)
	m.surfaceIDs.restore(e.Counters)
	m.lastCDPPort = int(e.Counters[counterCDPPort])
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
	// Only now, as a process that keeps nothing of one lease may keep the next.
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
		switch {
		case l.Revoked != "":
			m.endTrees(l)
		case l.Surface != "" && l.surface == nil:
			m.revoke(l, ReasonSurfaceFailed, "its browser has gone")
		}
	}
	m.beginSweep()
}

func (m *Machine) restoreLease(record Record, alive map[Process]bool) {
	l := &lease{Record: record, live: true, stored: true, opening: true}
	l.Holds = slices.DeleteFunc(record.Survivors(), func(h Holder) bool { return !alive[h.Process] })
	l.Runners = slices.DeleteFunc(slices.Clone(l.Runners), func(p Process) bool { return !alive[p] })
	l.Expires = time.Time{}
	if l.Visited { // its client was cut off, and has a whole TTL in which to come back
		l.Visited, record.Expires = false, m.now.Add(l.TTL)
	}
	if record.Expires.After(m.now) {
		m.expireAt(l, m.now.Add(record.Expires.Sub(m.now))) // back onto the monotonic clock
	}
	if !l.kept() {
		m.alarms.clear(&l.expiry)
		m.write(DropLease{Lease: l.ID})
		return
	}

	m.leases[l.ID] = l
	for _, h := range l.Holds {
		m.indexHold(l, h)
	}
	for _, port := range l.Ports {
		m.ports[port] = true
	}
	if l.Slot != 0 {
		s := m.slotAt(l.Slot)
		if s.lease = l; l.Desktop == s.name {
			s.state, s.shown, s.spec = used, true, Spec{Screen: DefaultScreen}
		}
	}
	m.setHolder(l.Profile, l)
	if s := m.pool.byID[l.Surface]; s != nil && !s.stopping() {
		m.bind(l, s)
	}
	if l.Key != "" && l.Revoked == "" {
		m.keys[l.Key] = &asker{lease: l}
	}
	m.emit(Open{Lease: l.Record})
	m.keepersChanged(l)
	m.tell(l, protocol.EventGranted, "restored", "was restored with %s", l.parts())
}

func (m *Machine) restoreDesktop(found FoundDesktop) {
	s := m.slotNamed(found.Name)
	switch {
	case s != nil && s.state == used:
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
		m.claim(s, ReasonReconcile) // how far it got is not known
	case s.State == protocol.SurfaceLeased || s.CopyOf != "" || s.StopsWith != "":
		m.returnSurface(s, true)
	default:
		s.IdleSince = m.now.Add(min(0, s.IdleSince.Sub(m.now)))
		m.file(s)
		m.awaitIdleTTL(s)
		if s.Profile != "" || m.cfg.Fixed {
			m.tidy(s) // its last tidy may have been cut short
		}
	}
}

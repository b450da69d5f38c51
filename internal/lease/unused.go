package lease

// This file has the rules for a clean desktop that nobody is using. It is
// checked before it is lent, and stopped when it has gone unused for the idle TTL.

// check verifies a clean desktop before it is lent, because it may have frozen or lost its files since it was
// prepared.
func (m *Machine) check(s *slot) {
	m.moveDesktop(s, desktopChecking)
	m.emit(CheckDesktop{Name: s.name})
}

func (e DesktopChecked) apply(m *Machine) {
	if s := m.slotNamed(e.Name); s != nil && s.state == desktopChecking {
		s.lost = s.lost || !e.Fit
		m.foundClean(s, s.env)
	}
}

// awaitDesktopTTL starts a clean desktop's idle TTL. Windows desktops, which are not scrubbed, have no TTL,
// because they cost more to recreate than to keep.
func (m *Machine) awaitDesktopTTL(s *slot) {
	if !m.cfg.Scrubs || s.state != desktopClean {
		return
	}
	m.alarms.set(&s.idle, m.now.Add(m.cfg.IdleTTL), func() {
		if s.startingLease() != nil || m.stopping {
			return // if that request is withdrawn, returnSlot starts the TTL again
		}
		m.moveDesktop(s, desktopStopping)
		s.env, m.spareSpec = nil, nil // no spare replaces it until a desktop is lent again
		m.emit(StopDesktop{Name: s.name})
	})
}

func (e DesktopStopped) apply(m *Machine) {
	s := m.slotNamed(e.Name)
	if s == nil || s.state != desktopStopping {
		return
	}
	m.moveDesktop(s, desktopAbsent)
	s.shown = false
	m.announceDesktop(s, "stopped", s.words().Stopped(ReasonIdleTTL))
	m.answerClearWaiters(s, nil)
	m.advance(s.startingLease())
}

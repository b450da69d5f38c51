package lease

import "time"

// A request with Early set can be granted while its new desktop is still starting, so that its command starts at the
// same time. The desktop's programs wait for it when they connect, and its client finds out whether it started. No
// other request is granted a desktop that has not answered.

// spareDesktopPause delays the spares that follow an early grant, so that they do not slow down that desktop's start.
const spareDesktopPause = 200 * time.Millisecond

// foundStarting handles a desktop that accepts connections, but is not ready yet.
func (m *Machine) foundStarting(s *slot, env map[string]string) {
	m.answerClearWaiters(s, nil)
	if s.lost {
		m.prepare(s, s.spec)
		return
	}
	m.moveDesktop(s, desktopStarting)
	s.env = env
	if l := s.startingLease(); l != nil && l.request.Early && l.request.spec == s.spec {
		m.advance(l)
	} else {
		m.check(s) // the check waits until the desktop is ready
	}
}

// create starts a desktop for a starting lease whose slot has none.
func (m *Machine) create(s *slot, req *request) {
	m.moveDesktop(s, desktopPreparing)
	s.spec, s.env = req.spec, nil
	m.emit(PrepareDesktop{Name: s.name, Spec: s.spec, Early: req.Early && !s.spec.WM})
}

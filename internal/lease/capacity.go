package lease

// findBrowser reports whether req can have its browser now. It also returns the running browser to use, or nil
// if a new one is needed. If req's profile has a browser running with other options, findBrowser stops it.
func (m *Machine) findBrowser(req *request) (warm *surface, now bool) {
	if s := m.surfaceOf(req.profile); s != nil {
		switch {
		case s.leaving():
		case req.fits(s):
			return s, true
		default:
			m.beginStop(s, ReasonModeChange)
		}
		return nil, false
	}
	if !req.browser {
		return nil, true
	}
	for s := range m.spareBrowsers() {
		if s.policy().shared || req.profile == "" && req.copyOf == "" && !req.retried && req.fits(s) {
			return s, true
		}
	}
	return nil, m.headroom() > 0
}

// fits reports whether s can serve req without a restart. A throwaway must match exactly, because a new one can
// always be started.
func (req *request) fits(s *surface) bool {
	if s.Profile == "" {
		return req.browser && req.wanted.Spec == s.Spec
	}
	return req.browser && req.wanted.Accepts(s.Spec, s.Retained)
}

// reclaimCapacity stops unused browsers to make room for one more. It does nothing if unreserved capacity will
// become free anyway.
func (m *Machine) reclaimCapacity() {
	for m.netCapacity() <= 0 && m.pool.unused.len() > 0 {
		switch s := m.pool.unused.first().surface; {
		case s.starting():
			m.moveBrowser(s, browserUnwanted)
		case m.overdue(s):
			m.beginStop(s, ReasonIdleTTL) // its idle stop was only waiting for the listing
		default:
			m.beginStop(s, ReasonPressure)
		}
	}
}

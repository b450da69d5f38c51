package lease

import (
	"github.com/offstage-dev/offstage/internal/lease/wording"
	"github.com/offstage-dev/offstage/protocol"
)

// This file is the only place that tells one kind of browser from another. The other rules ask for a browser's
// policy.

// release says what happens to a browser when the lease that used it ends.
type release int

const (
	destroy release = iota // it is stopped
	reset                  // its tabs are closed, and it waits for the next holder
	keep                   // it waits for the next holder as it is
)

// policy is how a browser is treated between leases.
type policy struct {
	release release
	// exclusive means that it was started or taken for one request. It is destroyed even if that request never uses it.
	exclusive bool
	// pinned means that it keeps its capacity while it is idle: it is not stopped for idleness, or to make room.
	pinned bool
	// shared means that the broker did not start it. It serves every request, whatever the profile and options. It
	// has no idle TTL, and a stop only disconnects from it.
	shared bool
}

func (r *SurfaceRecord) policy() policy {
	switch {
	case r.Fixed && r.Retained:
		return policy{release: keep, shared: true}
	case r.Fixed:
		return policy{release: reset, shared: true}
	case r.CopyOf != "", r.StopsWith != "", IsPrivate(r.Profile):
		return policy{release: destroy, exclusive: true}
	case r.Profile == "":
		return policy{release: destroy}
	case r.Retained:
		return policy{release: keep, pinned: true}
	default:
		return policy{release: reset}
	}
}

// expires reports whether the browser is stopped once it has been idle for the idle TTL.
func (p policy) expires() bool { return !p.pinned && !p.shared }

// Throwaway reports whether the browser's data is deleted with it, so that no later lease can see that data.
func (r *SurfaceRecord) Throwaway() bool { return r.Profile == "" && !r.policy().shared }

// describeBrowser returns the record of the browser that would be started for a request.
func (m *Machine) describeBrowser(n needs) SurfaceRecord {
	if m.cfg.Fixed {
		return SurfaceRecord{Fixed: true}
	}
	return SurfaceRecord{Profile: n.profile, CopyOf: n.copyOf, Spec: n.wanted.Spec}
}

// checkPolicy returns an error if a request asks for a policy that its browser cannot have.
func (m *Machine) checkPolicy(n needs) *protocol.Error {
	switch {
	case m.cfg.Fixed && n.copyOf != "":
		return wording.CannotCopy
	case !m.cfg.Fixed && n.retain:
		return m.checkRetainLimit(n.profile)
	}
	return nil
}

// setPolicyOnTaking applies what a request asks of its browser from the moment that it takes the browser.
func (s *surface) setPolicyOnTaking(req *request) {
	if s.StopsWith = ""; req.Hosted && !req.retain && s.policy().expires() {
		s.StopsWith = req.Key
	}
}

// setPolicyOnGrant applies the rest, once the request can no longer fail. A shared browser is not pinned, so it is
// retained only until its next lease.
func (s *surface) setPolicyOnGrant(n needs) {
	s.Retained = n.retain || s.policy().pinned
	s.Untidy = s.policy() == policy{release: reset, shared: true}
}

// returnSurface applies the policy of a browser that has lost its lease. The lease may never have been granted,
// in which case used is false.
func (m *Machine) returnSurface(s *surface, used bool) {
	m.alarms.clear(&m.demand.pause)
	switch p := s.policy(); {
	case m.stopping:
	case p.exclusive, used && p.release == destroy:
		m.beginStop(s, ReasonReleased)
	case used:
		m.markIdle(s)
		if s.Profile != "" {
			m.emit(SaveCookies{Surface: s.SurfaceRecord})
		}
		m.tidy(s)
	case !s.starting():
		m.awaitIdleTTL(s)
	}
}

// tidy resets an idle browser, if its policy says so.
func (m *Machine) tidy(s *surface) {
	if s.policy().release == reset {
		m.moveBrowser(s, browserResetting)
		m.emit(TidySurface{Surface: s.SurfaceRecord})
	}
}

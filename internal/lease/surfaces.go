package lease

import (
	"fmt"
	"time"

	"github.com/offstage-dev/offstage/internal/browser/spec"
	"github.com/offstage-dev/offstage/internal/lease/wording"
	"github.com/offstage-dev/offstage/protocol"
)

// ErrStartTimeout is wrapped by the Cause of a Reply to a request whose browser took too long to start.
var ErrStartTimeout = wording.ErrStartTimeout

const (
	firstStopRetry = 250 * time.Millisecond
	lastStopRetry  = 30 * time.Second
)

// surface is a browser, from just before its launch until its stop is confirmed. For all that time it counts
// against Config.Browsers and occupies its profile.
type surface struct {
	SurfaceRecord
	state browserState
	lease *lease // starting or live
	// alarm is the start deadline, the idle deadline or the time to retry a stop, depending on the state.
	alarm      alarm
	failures   int   // stops that have failed
	failure    error // the error of the last failed stop
	endWaiters []*stopWaiter
	// controllers counts the people who took control of it while it was idle, and have not handed it back.
	controllers int
	overCap     bool // its user was at their cap when the first of those people took control

	age     uint64 // the order in which it was added to the pool
	indexed indexState
}

// stopWaiter is an EndSurface or a Dismiss that is waiting for browsers to stop.
type stopWaiter struct {
	ticket  Ticket
	left    int
	durable bool
}

// spare reports whether s is a throwaway that no lease has used or taken.
func (s *surface) spare() bool {
	return s.Profile == "" && s.CopyOf == "" && s.lease == nil && !s.stopping()
}

func (m *Machine) launch(record SurfaceRecord, logins spec.Logins) *surface {
	for record.ID == "" || m.pool.byID[record.ID] != nil { // an orphan from before the store was created may have this id
		record.ID = SurfaceID(fmt.Sprint("s", m.surfaceIDs.next(m)))
	}
	s := m.addSurface(record)
	if m.sweep.asked != nil {
		m.sweep.asked[s.ID] = false
	}
	m.moveBrowser(s, browserStarting)
	m.alarms.set(&s.alarm, m.now.Add(m.cfg.StartTimeout), func() {
		m.fail(s, wording.StartTimeout(m.cfg.StartTimeout), false)
	})
	m.emit(StartSurface{Surface: s.SurfaceRecord, Logins: logins})
	return s
}

func (m *Machine) takeSurface(l *lease, s *surface) {
	switch {
	case s == nil:
		s = m.launch(m.describeBrowser(l.request.needs), l.request.wanted.Logins)
	case !s.starting():
		m.alarms.clear(&s.alarm)
		if s.state == browserReady { // a check or a reset that is in flight will do
			m.moveBrowser(s, browserChecking)
			m.emit(CheckSurface{Surface: s.SurfaceRecord})
		}
	}
	s.setPolicyOnTaking(l.request)
	m.bind(l, s)
}

func (m *Machine) bind(l *lease, s *surface) {
	s.lease, l.surface, l.Surface = l, s, s.ID
	m.reindex(s)
}

func (m *Machine) unbind(s *surface) {
	s.lease.surface, s.lease = nil, nil
	m.reindex(s)
}

func (m *Machine) handOutSurface(s *surface, n needs) {
	if s.lease.Warnings = n.wanted.WarningsFor(s.Spec); s.Warning != "" {
		s.lease.Warnings = append(s.lease.Warnings, s.Warning)
	}
	if n.retain && !s.Retained {
		m.recheckModes(n.profile)
	}
	s.setPolicyOnGrant(n)
	s.IdleSince = time.Time{}
	m.moveBrowser(s, browserLeased)
	m.noteDemand(n)
}

// expiresWhenIdle reports whether s will be stopped at the idle TTL, if no request takes it first.
func (s *surface) expiresWhenIdle() bool {
	return s.idle() && s.policy().expires() && !s.controlled()
}

func (m *Machine) markIdle(s *surface) {
	s.IdleSince = m.now
	m.moveBrowser(s, browserReady)
	m.awaitIdleTTL(s)
}

func (e SurfaceStarted) apply(m *Machine) {
	s := m.pool.byID[e.Surface]
	switch {
	case s == nil || !s.starting():
	case e.Err != nil:
		m.fail(s, e.Err, e.Interrupted)
	default:
		s.Handle, s.Warning = e.Handle, e.Warning
		m.markIdle(s)
		m.advance(s.lease)
	}
}

func (e SurfaceMaintained) apply(m *Machine) {
	s := m.pool.byID[e.Surface]
	if s == nil || s.state != browserChecking && s.state != browserResetting {
		return
	}
	if e.Err != nil {
		m.fail(s, e.Err, false)
	} else {
		s.Untidy = false // if it was untidy, this was a tidy and not just a check
		m.moveBrowser(s, browserReady)
		m.advance(s.lease)
	}
}

func (e SurfaceDied) apply(m *Machine) {
	if s := m.pool.byID[e.Surface]; s != nil && !s.stopping() {
		m.fail(s, e.Err, e.Interrupted)
	}
}

// fail stops a browser that has become unusable. Its capacity is not free until its processes have gone.
// A request whose browser fails to start is refused, unless that start was interrupted.
func (m *Machine) fail(s *surface, cause error, interrupted bool) {
	if s.lease == nil {
		m.problem(s.words().Failed(cause))
		m.demand.recent = nil // otherwise a broken browser would be restarted endlessly as a spare
	}
	wasStarting := s.starting()
	m.beginStop(s, ReasonSurfaceFailed)
	m.evict(s, !wasStarting || interrupted, ReasonSurfaceFailed, cause)
}

// evict takes a browser that is going away from its lease, if it has one. If the lease has not been granted yet
// and retry is true, its request gets one more try.
func (m *Machine) evict(s *surface, retry bool, reason string, cause error) {
	l := s.lease
	if l == nil {
		return
	}
	m.unbind(s)
	switch {
	case l.OnDemand != nil && l.state != leaseRevoked:
		m.park(l, reason, wording.BrowserFailed(cause))
	case l.live():
		m.revoke(l, reason, wording.BrowserFailed(cause))
	case retry && !l.request.retried:
		m.problem(s.words().Failed(cause)) // the request gets another browser, so no reply will give the cause
		l.request.retried = true
		m.requeue(l.request)
	default:
		l.request.failure = cause
		m.refuse(l.request, refusal(protocol.StartFailed, cause))
	}
}

// beginStop starts to stop a browser. Every stop begins here, and from this step on the browser cannot be
// leased.
func (m *Machine) beginStop(s *surface, reason string) {
	if !s.stopping() {
		s.Reason = reason
		m.moveBrowser(s, browserStopping)
		if s.policy().shared && s.lease != nil { // the browser does not exit, so nothing else would disconnect them
			m.emit(CutOff{Lease: s.lease.ID, Why: wording.CutOff})
		}
		m.emit(StopSurface{Surface: s.SurfaceRecord})
	}
}

func (e SurfaceStopped) apply(m *Machine) {
	s := m.pool.byID[e.Surface]
	if s == nil || !s.stopping() {
		return
	}
	if e.Err == nil {
		m.moveBrowser(s, browserGone)
		m.forget(s)
		return
	}
	delay := min(firstStopRetry<<min(s.failures, 10), lastStopRetry)
	s.failures, s.failure = s.failures+1, e.Err
	m.moveBrowser(s, browserStopFailed)
	m.problem(s.words().StopFailed(delay, e.Err))
	m.alarms.set(&s.alarm, m.now.Add(delay), func() { m.emit(StopSurface{Surface: s.SurfaceRecord}) })
	for _, waiting := range s.endWaiters {
		if waiting.left > 0 {
			waiting.left = 0
			m.answer(s.words().NotStoppedYet(e.Err), waiting.ticket)
		}
	}
	s.endWaiters = nil
}

// forget removes a browser that has gone, which frees its capacity and its profile.
func (m *Machine) forget(s *surface) {
	m.alarms.clear(&s.alarm)
	m.removeSurface(s)
	m.write(DropSurface{Surface: s.SurfaceRecord, At: m.now})
	m.announceSurface(s, "stopped")
	m.eraseIfOrphaned(s.Profile)
	for _, waiting := range s.endWaiters {
		if waiting.left--; waiting.left == 0 {
			m.emit(Reply{Ticket: waiting.ticket, Durable: waiting.durable})
		}
	}
}

func (e EndSurface) apply(m *Machine) {
	if s := m.surfaceFor(m.caller, e.Surface); e.IfIdle && (s == nil || !s.idle()) {
		m.answer(wording.NoIdleBrowser(string(e.Surface)), e.Ticket)
		return
	}
	if m.caller.IsAdmin() && m.endForeign(e) {
		return
	}
	waiting := &stopWaiter{ticket: e.Ticket}
	for _, s := range m.pool.all.list() {
		if m.surfaceFor(m.caller, s.ID) == nil {
			continue
		}
		if s.ID == e.Surface || e.Surface == "" && s.policy().expires() && (s.spare() || s.idle()) {
			waiting.left++
			s.endWaiters = append(s.endWaiters, waiting)
			m.beginStop(s, ReasonOperator)
			m.evict(s, false, ReasonOperator, s.words().StoppedByRequest())
		}
	}
	if waiting.left == 0 && e.Surface != "" {
		m.answer(wording.NoBrowser(string(e.Surface)), e.Ticket)
		return
	}
	if m.caller.IsAdmin() {
		m.demand.recent = nil // an operator who stops browsers does not want spares to replace them
	}
	if waiting.left == 0 {
		m.answer(nil, e.Ticket)
	}
}

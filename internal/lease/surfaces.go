package lease

import (
	"fmt"
	"time"

	"github.com/offstage-dev/offstage/protocol"
)

const (
	firstStopRetry = 250 * time.Millisecond
	lastStopRetry  = 30 * time.Second
)

// surface is a browser from before its launch until its stop is confirmed. It
// takes up a place under the cap, and its profile, all that time.
type surface struct {
	SurfaceRecord
	lease   *lease // starting or live
	tending bool   // a check or a tidy is in flight
	awaited bool   // it is starting, and a request counts on reclaiming it then
	// alarm is the start's deadline, the idle deadline or the next try at a stop, by State.
	alarm    alarm
	failures int   // stops that have failed
	failure  error // why the last did
	enders   []*ender

	age   uint64 // its turn among those added to the pool
	filed filing
}

// ender is an EndSurface or a Dismiss that awaits some stops.
type ender struct {
	ticket  Ticket
	left    int
	durable bool
}

func (s *surface) starting() bool { return s.State == protocol.SurfaceStarting }
func (s *surface) stopping() bool { return s.State == protocol.SurfaceStopping }
func (s *surface) leaving() bool  { return s.stopping() || s.awaited }
func (s *surface) usable() bool   { return !s.starting() && !s.tending }
func (s *surface) idle() bool     { return s.State == protocol.SurfaceReady && s.lease == nil }

// spare says whether s is a throwaway that nobody has used or been promised.
func (s *surface) spare() bool {
	return s.Profile == "" && s.CopyOf == "" && s.lease == nil && !s.stopping()
}

// move is the one path for a change of state: each is stored and announced.
func (m *Machine) move(s *surface, state string) {
	s.State, s.awaited = state, false
	m.file(s)
	m.alarms.clear(&s.alarm)
	m.write(PutSurface{Surface: s.SurfaceRecord})
	m.tellOfSurface(s, state)
}

func (m *Machine) tellOfSurface(s *surface, state string) {
	event := protocol.Event{Event: protocol.EventSurface, Surface: string(s.ID), Profile: s.Profile, State: state, Reason: s.Reason}
	if s.Reason != "" {
		state += ": " + s.Reason
	}
	m.announce(event, nil, "%s is %s", describe("browser "+string(s.ID), s.Profile), state)
}

func (m *Machine) launch(record SurfaceRecord) *surface {
	for record.ID == "" || m.pool.byID[record.ID] != nil { // an orphan may be older than the store
		record.ID = SurfaceID(fmt.Sprint("s", m.surfaceIDs.next(m)))
	}
	s := m.addSurface(record)
	if m.sweep.asked != nil {
		m.sweep.asked[s.ID] = false
	}
	m.move(s, protocol.SurfaceStarting)
	m.alarms.set(&s.alarm, m.now.Add(m.cfg.StartTimeout), func() {
		m.fail(s, fmt.Errorf("the browser did not start within %s (--start-timeout)", m.cfg.StartTimeout))
	})
	m.emit(StartSurface{Surface: s.SurfaceRecord})
	return s
}

func (m *Machine) takeSurface(l *lease, s *surface) {
	switch a := l.asker; {
	case s == nil && m.cfg.Fixed:
		s = m.launch(SurfaceRecord{})
	case s == nil:
		s = m.launch(SurfaceRecord{Profile: a.profile, CopyOf: a.copyOf, Headless: a.headless})
	case !s.starting():
		m.alarms.clear(&s.alarm)
		if !s.tending { // a tidy that succeeds is as good as a check
			s.tending = true
			m.emit(CheckSurface{Surface: s.SurfaceRecord})
		}
	}
	s.StopsWith = m.stopsWith(l.asker, s)
	m.bind(l, s)
}

func (m *Machine) bind(l *lease, s *surface) {
	s.lease, l.surface, l.Surface = l, s, s.ID
	m.file(s)
}

func (m *Machine) unbind(s *surface) {
	s.lease.surface, s.lease = nil, nil
	m.file(s)
}

func (m *Machine) handOutSurface(s *surface, n needs) {
	if n.retain && !s.Retained {
		m.recheckModes(n.profile)
	}
	// A fixed surface is everybody's, so retention spares it one tidy and no more.
	s.Retained, s.IdleSince = n.retain || s.Retained && !m.cfg.Fixed, time.Time{}
	s.Untidy = m.cfg.Fixed && !s.Retained
	m.move(s, protocol.SurfaceLeased)
	m.noteDemand(n)
}

// returnSurface disposes of a surface that has lost its lease. One that was never used can serve the next.
func (m *Machine) returnSurface(s *surface, used bool) {
	m.alarms.clear(&m.demand.pause)
	switch {
	case m.stopping:
	case s.CopyOf != "", s.StopsWith != "", s.Profile == "" && used && !m.cfg.Fixed:
		m.claim(s, ReasonReleased)
	case used:
		m.rest(s)
		m.tidy(s)
	case !s.starting():
		m.awaitIdleTTL(s)
	}
}

func (m *Machine) tidy(s *surface) {
	if !s.Retained {
		s.tending = true
		m.emit(TidySurface{Surface: s.SurfaceRecord})
	}
}

// lapses says whether s is to be stopped at the idle TTL, if nobody wants it by then.
func (m *Machine) lapses(s *surface) bool { return s.idle() && !s.Retained && !m.cfg.Fixed }

func (m *Machine) rest(s *surface) {
	s.IdleSince = m.now
	m.move(s, protocol.SurfaceReady)
	m.awaitIdleTTL(s)
}

func (e SurfaceStarted) apply(m *Machine) {
	s := m.pool.byID[e.Surface]
	switch {
	case s == nil || !s.starting():
	case e.Err != nil:
		m.fail(s, e.Err)
	default:
		s.Handle = e.Handle
		m.rest(s)
		m.advance(s.lease)
	}
}

func (e SurfaceTended) apply(m *Machine) {
	s := m.pool.byID[e.Surface]
	if s == nil || s.stopping() || !s.tending {
		return
	}
	if s.tending = false; e.Err != nil {
		m.fail(s, e.Err)
	} else {
		s.Untidy = false // one that was has been tidied, not just checked
		m.advance(s.lease)
	}
}

func (e SurfaceDied) apply(m *Machine) {
	if s := m.pool.byID[e.Surface]; s != nil && !s.stopping() {
		m.fail(s, e.Err)
	}
}

// fail stops a surface that is unfit: what is left of it must go before its place is free.
func (m *Machine) fail(s *surface, cause error) {
	if s.lease == nil {
		m.problem("browser %s failed: %v", s.ID, cause)
		m.demand.lastAsked = [2]time.Time{} // or a broken browser would be started over and over
	}
	wasStarting := s.starting()
	m.claim(s, ReasonSurfaceFailed)
	m.evict(s, !wasStarting, ReasonSurfaceFailed, cause)
}

// evict takes a surface that is going from the lease that has it, if any. A
// request that has yet to be granted gets one more try, if retry allows.
func (m *Machine) evict(s *surface, retry bool, reason string, cause error) {
	l := s.lease
	if l == nil {
		return
	}
	m.unbind(s)
	switch {
	case l.live:
		m.revoke(l, reason, fmt.Sprintf("its browser has gone: %v", cause))
	case retry && !l.asker.retried:
		l.asker.retried = true
		m.requeue(l.asker)
	default:
		m.refuse(l.asker, refusal(protocol.StartFailed, cause))
	}
}

// claim begins every stop. From this step on, nobody can lease the surface.
func (m *Machine) claim(s *surface, reason string) {
	if !s.stopping() {
		s.Reason = reason
		m.move(s, protocol.SurfaceStopping)
		stop := StopSurface{Surface: s.SurfaceRecord}
		if m.cfg.Fixed && s.lease != nil {
			stop.CutOff = s.lease.ID
		}
		m.emit(stop)
	}
}

func (e SurfaceStopped) apply(m *Machine) {
	s := m.pool.byID[e.Surface]
	if s == nil || !s.stopping() {
		return
	}
	if e.Err == nil {
		m.drop(s)
		return
	}
	delay := min(firstStopRetry<<min(s.failures, 10), lastStopRetry)
	s.failures, s.failure = s.failures+1, e.Err
	m.file(s)
	m.problem("browser %s could not be stopped, next try in %s: %v", s.ID, delay, e.Err)
	m.alarms.set(&s.alarm, m.now.Add(delay), func() { m.emit(StopSurface{Surface: s.SurfaceRecord}) })
	for _, waiting := range s.enders {
		if waiting.left > 0 {
			waiting.left = 0
			m.answer(protocol.Errorf(protocol.Unavailable, "browser %s could not be stopped yet: %v", s.ID, e.Err), waiting.ticket)
		}
	}
	s.enders = nil
}

// drop forgets a surface that is known to be gone.
func (m *Machine) drop(s *surface) {
	m.alarms.clear(&s.alarm)
	m.removeSurface(s)
	m.write(DropSurface{Surface: s.SurfaceRecord, At: m.now})
	m.tellOfSurface(s, "stopped")
	for _, waiting := range s.enders {
		if waiting.left--; waiting.left == 0 {
			m.emit(Reply{Ticket: waiting.ticket, Durable: waiting.durable})
		}
	}
}

func (e EndSurface) apply(m *Machine) {
	if s := m.pool.byID[e.Surface]; e.IfIdle && (s == nil || !s.idle()) {
		m.answer(protocol.Errorf(protocol.NoLease, "there is no idle browser %.40q", e.Surface), e.Ticket)
		return
	}
	if m.endForeign(e) {
		return
	}
	waiting := &ender{ticket: e.Ticket}
	for _, s := range m.pool.all.list() {
		if s.ID == e.Surface || e.Surface == "" && !m.cfg.Fixed && (s.spare() || m.lapses(s)) {
			waiting.left++
			s.enders = append(s.enders, waiting)
			m.claim(s, ReasonOperator)
			m.evict(s, false, ReasonOperator, fmt.Errorf("browser %s was stopped by request", s.ID))
		}
	}
	if waiting.left == 0 && e.Surface != "" {
		m.answer(protocol.Errorf(protocol.NoLease, "there is no browser %.40q", e.Surface), e.Ticket)
		return
	}
	m.demand.lastAsked = [2]time.Time{} // whoever stops browsers wants no fresh ones in their place
	if waiting.left == 0 {
		m.answer(nil, e.Ticket)
	}
}

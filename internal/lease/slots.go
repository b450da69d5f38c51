package lease

import (
	"errors"
	"slices"
	"strconv"
	"time"

	"github.com/offstage-dev/offstage/internal/lease/wording"
	"github.com/offstage-dev/offstage/protocol"
)

type slot struct {
	number int
	name   string // the name of its desktop
	lease  *lease // starting or live

	state          desktopState
	since          time.Time // when it entered that state
	spec           Spec
	env            map[string]string
	shown          bool // it is listed in status; a spare is not
	announcedDirty bool // watchers were told that it is dirty, and have not been told that it is free again
	lost           bool // the desktop died while it was busy, so the result of the effect in flight cannot be trusted
	clearWaiters   []Ticket
	idle           alarm // when a clean desktop is to be stopped
}

func (s *slot) free() bool { return s.lease == nil && !s.dirty() }

func (m *Machine) slotAt(number int) *slot {
	for n := len(m.slots) + 1; n <= number; n++ {
		m.slots = append(m.slots, &slot{number: n, name: m.cfg.Prefix + strconv.Itoa(n)})
	}
	return m.slots[number-1]
}

func (m *Machine) slotNamed(name string) *slot {
	for _, s := range m.slots[:m.cfg.Max] {
		if s.name == name {
			return s
		}
	}
	return nil
}

func (m *Machine) freeSlots() int {
	n := 0
	for _, s := range m.slots[:m.cfg.Max] {
		if s.free() {
			n++
		}
	}
	return n
}

// cost ranks a free slot for a request. The slot with the least cost is taken.
func (s *slot) cost(req *request) int {
	const worst = 4
	switch {
	case !req.desktop && s.state == desktopAbsent:
		return 0 // leave the existing desktops for requests that want one
	case !req.desktop, s.state == desktopAbsent:
		return worst
	case req.AnySlot && s.spec.Kind != req.spec.Kind:
		return worst + 1 // nothing of it could be reused, and its own kind would lose a spare
	case !req.AnySlot && s.shown:
		return 0
	case !req.AnySlot:
		return 1
	}
	cost := 0
	if s.spec != req.spec {
		cost += 2
	}
	if s.busy() {
		cost++
	}
	return cost
}

// suitsBetter reports whether req should take s rather than other, which has a lower number. Of two desktops that are
// both busy, the one that began first will be ready first.
func (s *slot) suitsBetter(req *request, other *slot) bool {
	if ours, theirs := s.cost(req), other.cost(req); ours != theirs {
		return ours < theirs
	}
	return req.desktop && req.AnySlot && s.busy() && other.busy() && s.since.Before(other.since)
}

func (m *Machine) takeSlot(l *lease) {
	var best *slot
	for _, s := range m.slots[:m.cfg.Max] {
		if s.free() && (best == nil || s.suitsBetter(l.request, best)) {
			best = s
		}
	}
	best.lease, l.Slot = l, best.number
	if l.request.desktop {
		l.Desktop = best.name
		switch {
		case best.state != desktopClean:
		case m.cfg.Scrubs && best.spec == l.request.spec:
			m.check(best)
		default:
			m.prepare(best, l.request.spec)
		}
	}
}

// readyDesktop reports whether a starting lease's desktop is ready and matches the request. It starts preparing
// the desktop if that is needed.
func (m *Machine) readyDesktop(l *lease) bool {
	s := m.slotAt(l.Slot)
	if s.state == desktopAbsent && !m.stopping {
		m.create(s, l.request)
	} else if s.state == desktopClean && s.spec != l.request.spec {
		m.prepare(s, l.request.spec)
	}
	return s.state == desktopClean || s.state == desktopStarting
}

func (m *Machine) handOutDesktop(l *lease) {
	s := m.slotAt(l.Slot)
	if l.Starting = s.state == desktopStarting; l.Starting {
		m.alarms.set(&m.sparePause, m.now.Add(spareDesktopPause), func() {})
	}
	m.moveDesktop(s, desktopUsed)
	s.shown, l.Env, m.spareSpec = true, s.env, new(s.spec)
}

// returnSlot frees the slot of a lease that has ended. If the lease was never granted, used is false.
func (m *Machine) returnSlot(l *lease, used bool) {
	s := m.slotAt(l.Slot)
	s.lease = nil
	switch {
	case l.Desktop == "":
	case s.state == desktopStarting:
		m.check(s)
	case !used:
		m.awaitDesktopTTL(s)
	case m.slotNamed(l.Desktop) != s:
		m.emit(DropDesktop{Name: l.Desktop}) // the lease was restored from a broker with other settings
		if s.state == desktopUsed {
			m.moveDesktop(s, desktopAbsent)
			s.shown = false
		}
	case l.Clear:
		// This is done during a shutdown too, because otherwise the desktop would outlive the broker.
		m.moveDesktop(s, desktopForcing)
		s.env = nil
		m.emit(PrepareDesktop{Name: s.name, Spec: s.spec, Clear: true})
	default:
		m.prepare(s, s.spec)
	}
}

func (m *Machine) prepare(s *slot, spec Spec) {
	m.moveDesktop(s, desktopPreparing)
	s.spec, s.env = spec, nil
	if !m.stopping {
		m.emit(PrepareDesktop{Name: s.name, Spec: spec})
	}
}

func (m *Machine) anyForcedScrub() bool {
	return slices.ContainsFunc(m.slots, func(s *slot) bool { return s.state == desktopForcing })
}

// startingLease returns the starting lease that needs the slot's desktop, or nil.
func (s *slot) startingLease() *lease {
	if s.lease != nil && !s.lease.live() && s.lease.Desktop != "" {
		return s.lease
	}
	return nil
}

func (e DesktopPrepared) apply(m *Machine) {
	switch s := m.slotNamed(e.Name); {
	case s == nil || s.state != desktopPreparing && s.state != desktopForcing:
	case e.Dirty:
		m.foundDirty(s)
	case e.Err != nil:
		m.notPrepared(s, e.Err)
	case e.Starting:
		m.foundStarting(s, e.Env)
	default:
		m.foundClean(s, e.Env)
	}
}

func (m *Machine) notPrepared(s *slot, err error) {
	m.answerClearWaiters(s, nil)
	m.moveDesktop(s, desktopAbsent)
	s.shown, m.spareSpec = false, nil // no more spares until one can be made
	if l := s.startingLease(); l != nil && l.request.spec == s.spec {
		m.refuse(l.request, refusal(protocol.Desktop, err))
	} else {
		m.problem(s.words().NotPrepared(err))
		m.advance(l)
	}
}

func (m *Machine) foundClean(s *slot, env map[string]string) {
	m.answerClearWaiters(s, nil)
	if s.lost {
		m.prepare(s, s.spec)
		return
	}
	m.moveDesktop(s, desktopClean)
	s.env = env
	m.awaitDesktopTTL(s)
	if s.announcedDirty {
		s.announcedDirty = false
		m.endViewers(Subject{Slot: s.number}, s.words().Free())
		m.announceDesktop(s, protocol.SlotFree, s.words().Free())
	}
	m.advance(s.startingLease())
}

// refusal converts err to a protocol error with the given code, unless err already has a code.
func refusal(code protocol.Code, err error) *protocol.Error {
	if own, ok := errors.AsType[*protocol.Error](err); ok {
		return own
	}
	return protocol.Errorf(code, "%v", err)
}

func (m *Machine) foundDirty(s *slot) {
	m.moveDesktop(s, desktopDirty)
	s.shown = true
	if !s.announcedDirty {
		s.announcedDirty = true
		m.announceDesktop(s, protocol.SlotDirty, s.words().Dirty())
	}
	if s.lease != nil && !s.lease.live() {
		m.requeue(s.lease.request)
	}
	if len(s.clearWaiters) > 0 {
		m.clear(s)
	} else {
		m.emit(AwaitEmpty{Name: s.name})
	}
}

func (e DesktopEmptied) apply(m *Machine) {
	if s := m.slotNamed(e.Name); s != nil && s.state == desktopDirty {
		m.prepare(s, s.spec)
	}
}

func (e DesktopLost) apply(m *Machine) {
	defer m.revokeOpenOn(e.Name)
	s := m.slotNamed(e.Name)
	if s == nil || s.state == desktopAbsent {
		return
	}
	if s.announcedDirty {
		m.endViewers(Subject{Slot: s.number}, s.words().Died(e.Err))
	}
	m.announceDesktop(s, "lost", s.words().Died(e.Err))
	switch {
	case s.busy():
		s.lost = true
	case s.state == desktopClean, s.state == desktopStarting, s.state == desktopDirty:
		m.prepare(s, s.spec)
	default:
		// A lease with a command continues, because its ports may be in use. A new desktop is prepared when the lease ends.
	}
}

func (e ClearSlot) apply(m *Machine) {
	if !m.caller.IsAdmin() {
		m.answer(wording.AdminsOnly, e.Ticket)
		return
	}
	if m.stopping {
		m.answer(ErrStopping, e.Ticket)
		return
	}
	if e.Slot < 1 || e.Slot > m.cfg.Max {
		m.answer(wording.NoSlot(e.Slot, m.cfg.Max), e.Ticket)
		return
	}
	switch s := m.slotAt(e.Slot); s.state {
	case desktopUsed:
		m.answer(wording.SlotLeased(s.number, s.lease.words()), e.Ticket)
	case desktopAbsent, desktopStarting, desktopClean:
		m.answer(nil, e.Ticket)
	case desktopDirty:
		s.clearWaiters = append(s.clearWaiters, e.Ticket)
		m.clear(s)
	default: // the effect in flight will show whether the desktop is dirty
		s.clearWaiters = append(s.clearWaiters, e.Ticket)
	}
}

// clear starts removing the windows from a slot's desktop. The slot is not lent until that is done, because the
// clearing could otherwise disconnect the next holder's programs.
func (m *Machine) clear(s *slot) {
	m.moveDesktop(s, desktopClearing)
	m.emit(ClearDesktop{Name: s.name})
}

func (e DesktopCleared) apply(m *Machine) {
	s := m.slotNamed(e.Name)
	if s == nil || s.state != desktopClearing {
		return
	}
	var err *protocol.Error
	if e.Err != nil {
		err = refusal(protocol.Desktop, e.Err)
	}
	m.answerClearWaiters(s, err)
	m.prepare(s, s.spec)
}

func (m *Machine) answerClearWaiters(s *slot, err *protocol.Error) {
	m.answer(err, s.clearWaiters...)
	s.clearWaiters = nil
}

func (m *Machine) makeSpareDesktops() {
	if m.spareSpec == nil || !m.cfg.Scrubs || m.sparePause.isSet() {
		return
	}
	missing := m.cfg.Spares
	for _, s := range m.slots[:m.cfg.Max] {
		if s.free() && s.state != desktopAbsent && s.spec.Kind == m.spareSpec.Kind {
			missing--
		}
	}
	for _, s := range m.slots[:m.cfg.Max] {
		if missing <= 0 {
			return
		}
		if s.free() && s.state == desktopAbsent {
			m.prepare(s, *m.spareSpec)
			missing--
		}
	}
}

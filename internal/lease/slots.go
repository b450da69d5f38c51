package lease

import (
	"errors"
	"strconv"

	"github.com/offstage-dev/offstage/protocol"
)

type desktopState int

const (
	absent    desktopState = iota
	preparing              // being made, checked or scrubbed
	clean
	used // handed to a live lease
	dirty
	clearing // dirty, and its windows are being disconnected
)

type slot struct {
	number int
	name   string // its desktop's
	lease  *lease // starting or live

	state    desktopState
	spec     Spec
	env      map[string]string
	shown    bool // in status, which leaves out a spare
	wasDirty bool
	lost     bool // it died while being prepared, so the result cannot be trusted
	clearers []Ticket
}

func (s *slot) free() bool { return s.lease == nil && s.state != dirty && s.state != clearing }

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

// cost ranks a free slot for a request. The lowest slot of the least cost is taken.
func (s *slot) cost(a *asker) int {
	const worst = 4
	switch {
	case !a.desktop && s.state == absent:
		return 0 // leave the desktops to those who want one
	case !a.desktop, s.state == absent:
		return worst
	case !a.AnySlot && s.shown:
		return 0
	case !a.AnySlot:
		return 1
	}
	cost := 0
	if s.spec != a.spec {
		cost += 2
	}
	if s.state == preparing {
		cost++
	}
	return cost
}

func (m *Machine) takeSlot(l *lease) {
	var best *slot
	for _, s := range m.slots[:m.cfg.Max] {
		if s.free() && (best == nil || s.cost(l.asker) < best.cost(l.asker)) {
			best = s
		}
	}
	best.lease, l.Slot = l, best.number
	if l.asker.desktop {
		l.Desktop = best.name
		if !m.cfg.Scrubs && best.state == clean {
			m.prepare(best, l.asker.spec)
		}
	}
}

// readyDesktop says whether a starting lease's desktop is as asked, and if not, sees to it.
func (m *Machine) readyDesktop(l *lease) bool {
	s := m.slotAt(l.Slot)
	if s.state == absent || s.state == clean && s.spec != l.asker.spec {
		m.prepare(s, l.asker.spec)
	}
	return s.state == clean
}

func (m *Machine) handOutDesktop(l *lease) {
	s := m.slotAt(l.Slot)
	s.state, s.shown, l.Env, m.spareSpec = used, true, s.env, new(s.spec)
}

func (m *Machine) returnSlot(l *lease) {
	s := m.slotAt(l.Slot)
	s.lease = nil
	switch {
	case !l.live || l.Desktop == "":
	case m.slotNamed(l.Desktop) != s:
		m.emit(DropDesktop{Name: l.Desktop}) // restored from under other settings
		if s.state == used {
			s.state, s.shown = absent, false
		}
	default:
		m.prepare(s, s.spec)
	}
}

func (m *Machine) prepare(s *slot, spec Spec) {
	s.state, s.spec, s.env, s.lost = preparing, spec, nil, false
	if !m.stopping {
		m.emit(PrepareDesktop{Name: s.name, Spec: spec})
	}
}

// starter returns the starting lease that needs the slot's desktop, if there is one.
func (s *slot) starter() *lease {
	if s.lease != nil && !s.lease.live && s.lease.Desktop != "" {
		return s.lease
	}
	return nil
}

func (e DesktopPrepared) apply(m *Machine) {
	s := m.slotNamed(e.Name)
	if s == nil || s.state != preparing {
		return
	}
	if e.Dirty {
		m.foundDirty(s)
		return
	}
	m.answerClearers(s, nil)
	starter := s.starter()
	switch {
	case e.Err != nil:
		s.state, s.shown, m.spareSpec = absent, false, nil // no more spares until one can be made
		if starter != nil && starter.asker.spec == s.spec {
			m.refuse(starter.asker, refusal(protocol.Desktop, e.Err))
			return
		}
		m.problem("desktop %s could not be prepared: %v", s.name, e.Err)
	case s.lost:
		m.prepare(s, s.spec)
	default:
		s.state, s.env = clean, e.Env
		if s.wasDirty {
			s.wasDirty = false
			m.tellOfDesktop(s, protocol.SlotFree, "is free again")
		}
	}
	m.advance(starter)
}

// refusal gives err the code, unless it has one of its own.
func refusal(code protocol.Code, err error) *protocol.Error {
	if own, ok := errors.AsType[*protocol.Error](err); ok {
		return own
	}
	return protocol.Errorf(code, "%v", err)
}

func (m *Machine) foundDirty(s *slot) {
	s.state, s.shown = dirty, true
	if !s.wasDirty {
		s.wasDirty = true
		m.tellOfDesktop(s, protocol.SlotDirty, "is dirty: windows remain on it")
	}
	if s.lease != nil && !s.lease.live {
		m.requeue(s.lease.asker)
	}
	if len(s.clearers) > 0 {
		m.clear(s)
	} else {
		m.emit(AwaitEmpty{Name: s.name})
	}
}

func (e DesktopEmptied) apply(m *Machine) {
	if s := m.slotNamed(e.Name); s != nil && s.state == dirty {
		m.prepare(s, s.spec)
	}
}

func (e DesktopLost) apply(m *Machine) {
	s := m.slotNamed(e.Name)
	if s == nil || s.state == absent {
		return
	}
	m.tellOfDesktop(s, "lost", "has died: "+e.Err.Error())
	switch s.state {
	case preparing:
		s.lost = true
	case clean, dirty:
		m.prepare(s, s.spec)
	default:
		// A live lease goes on, as its ports may be in use. Its end brings the next desktop.
	}
}

func (e ClearSlot) apply(m *Machine) {
	if m.stopping {
		m.answer(ErrStopping, e.Ticket)
		return
	}
	if e.Slot < 1 || e.Slot > m.cfg.Max {
		m.answer(protocol.Errorf(protocol.BadRequest, "there is no slot %d; they go from 1 to %d", e.Slot, m.cfg.Max), e.Ticket)
		return
	}
	switch s := m.slotAt(e.Slot); s.state {
	case used:
		m.answer(protocol.Errorf(protocol.BadRequest, "slot %d is not dirty but belongs to %s; end that lease first", s.number, s.lease), e.Ticket)
	case absent, clean:
		m.answer(nil, e.Ticket)
	case preparing, clearing:
		s.clearers = append(s.clearers, e.Ticket)
	case dirty:
		s.clearers = append(s.clearers, e.Ticket)
		m.clear(s)
	}
}

// clear keeps the slot from anybody until the clearing is over, or it could hit the next tenant.
func (m *Machine) clear(s *slot) {
	s.state = clearing
	m.emit(ClearDesktop{Name: s.name})
}

func (e DesktopCleared) apply(m *Machine) {
	s := m.slotNamed(e.Name)
	if s == nil || s.state != clearing {
		return
	}
	var err *protocol.Error
	if e.Err != nil {
		err = refusal(protocol.Desktop, e.Err)
	}
	m.answerClearers(s, err)
	m.prepare(s, s.spec)
}

func (m *Machine) answerClearers(s *slot, err *protocol.Error) {
	m.answer(err, s.clearers...)
	s.clearers = nil
}

func (m *Machine) tellOfDesktop(s *slot, state, what string) {
	event := protocol.Event{Event: protocol.EventDesktop, Slot: s.number, State: state}
	var audience []ConnID
	if s.state == used {
		event.Lease, audience = int64(s.lease.ID), append(audience, s.lease.conns...)
	}
	m.announce(event, audience, "desktop %s %s", s.name, what)
}

func (m *Machine) makeSpareDesktops() {
	if m.spareSpec == nil || !m.cfg.Scrubs {
		return
	}
	missing := m.cfg.Spares
	for _, s := range m.slots[:m.cfg.Max] {
		if s.free() && s.state != absent {
			missing--
		}
	}
	for _, s := range m.slots[:m.cfg.Max] {
		if missing <= 0 {
			return
		}
		if s.free() && s.state == absent {
			m.prepare(s, *m.spareSpec)
			missing--
		}
	}
}

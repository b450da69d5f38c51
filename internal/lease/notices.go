package lease

import (
	"cmp"
	"slices"

	"github.com/offstage-dev/offstage/internal/lease/wording"
	"github.com/offstage-dev/offstage/internal/util/text"
	"github.com/offstage-dev/offstage/protocol"
)

// announce emits a Notice for the log and the watchers. The audience is the connections that the event concerns.
func (m *Machine) announce(event protocol.Event, audience []ConnID, message string) {
	event.Time, event.Message = m.now, text.Safe(message)
	m.emit(Notice{Event: event, Audience: audience})
}

func (m *Machine) problem(message string) {
	m.announce(protocol.Event{Event: protocol.EventProblem}, nil, message)
}

func (m *Machine) announceLease(l *lease, kind, reason, message string) {
	event := protocol.Event{
		Event: kind, User: l.User, Lease: int64(l.ID), Slot: l.Slot, Surface: string(l.Surface), Profile: public(l.Profile), Tag: l.Tag, Reason: reason,
	}
	m.announce(event, slices.Clone(l.conns), message)
}

func (m *Machine) announceDesktop(s *slot, state, message string) {
	event := protocol.Event{Event: protocol.EventDesktop, Slot: s.number, State: state}
	var audience []ConnID
	if s.state == desktopUsed {
		event.Lease, audience = int64(s.lease.ID), append(audience, s.lease.conns...)
	}
	m.announce(event, audience, message)
}

func (m *Machine) announceSurface(s *surface, state string) {
	event := protocol.Event{Event: protocol.EventSurface, User: s.user(), Surface: string(s.ID), Profile: public(s.Profile), State: state, Reason: s.Reason}
	m.announce(event, nil, s.words().Changed(state, s.Reason))
}

func (l *lease) words() wording.Lease {
	return wording.Lease{ID: int64(l.ID), Tag: cmp.Or(public(l.Name), l.Tag), User: l.User}
}

func (req *request) words() wording.Request {
	return wording.Request{Tag: req.Tag, User: req.user.Name}
}

func (l *lease) parts() wording.Parts {
	return wording.Parts{Slot: l.Slot, Desktop: l.Desktop, Ports: l.Ports, Browser: wording.Browser{ID: string(l.Surface), Profile: public(l.Profile)}, OnDemand: l.OnDemand != nil && l.Surface == ""}
}

func (s *slot) words() wording.Desktop { return wording.Desktop(s.name) }

func (r *SurfaceRecord) words() wording.Browser {
	user, _ := Unqualify(r.Profile)
	return wording.Browser{ID: string(r.ID), Profile: public(r.Profile), User: user}
}

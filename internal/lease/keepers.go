package lease

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/offstage-dev/offstage/protocol"
)

// lease is a lease from its admission to its end.
type lease struct {
	Record
	surface *surface

	// While it starts.
	asker           *asker
	nextPort        int
	probing         bool
	opening, opened bool
	turn            uint64 // among those that have begun to open

	// Once it is granted.
	live      bool
	conns     []ConnID
	runnerOf  map[ConnID]Process
	expiry    alarm
	visitors  int // CDP clients, if it is hosted
	stored    bool
	suspended bool // its CDP clients are kept out during an outage
	enders    []Ticket
	nested    map[*asker]bool // queued requests from its own command
}

func (l *lease) String() string { return describe(fmt.Sprintf("lease %d", l.ID), l.Tag) }

func (l *lease) parts() string {
	var parts []string
	if l.Slot != 0 {
		parts = append(parts, fmt.Sprintf("slot %d", l.Slot))
	}
	if l.Desktop != "" {
		parts = append(parts, "desktop "+l.Desktop)
	}
	if len(l.Ports) > 0 {
		parts = append(parts, fmt.Sprintf("ports %v", l.Ports))
	}
	if l.Surface != "" {
		parts = append(parts, "browser "+string(l.Surface))
	}
	if l.Profile != "" {
		parts = append(parts, fmt.Sprintf("profile %q", l.Profile))
	}
	return strings.Join(parts, ", ")
}

func (m *Machine) tell(l *lease, kind, reason, format string, args ...any) {
	event := protocol.Event{
		Event: kind, Lease: int64(l.ID), Slot: l.Slot, Surface: string(l.Surface), Profile: l.Profile, Tag: l.Tag, Reason: reason,
	}
	m.announce(event, slices.Clone(l.conns), "%s %s", l, fmt.Sprintf(format, args...))
}

// find returns a granted lease that is not being taken back, or answers the ticket.
func (m *Machine) find(id ID, ticket Ticket) *lease {
	l, err := m.live(id)
	if err != nil {
		m.answer(err, ticket)
	}
	return l
}

func (m *Machine) live(id ID) (*lease, *protocol.Error) {
	l, reason := m.leases[id], m.history.reasons[id]
	if l != nil && l.live {
		if l.Revoked == "" {
			return l, nil
		}
		reason = l.Revoked
	}
	if m.outage != nil && reason != ReasonOutage { // it may be a successor's, or its end may never be stored
		return nil, m.outage
	}
	if reason != "" {
		return nil, protocol.Errorf(protocol.NoLease, "lease %d has ended: %s", id, reason)
	}
	return nil, protocol.Errorf(protocol.NoLease, "there is no lease %d", id)
}

// findOwn is find for a lease that conn keeps, or with no conn, that a TTL keeps.
func (m *Machine) findOwn(id ID, conn ConnID, ticket Ticket) *lease {
	switch l := m.find(id, ticket); {
	case l == nil:
	case conn == 0 && !l.expiry.isSet():
		m.answer(protocol.Errorf(protocol.NotYours, "lease %d is not kept by a TTL", id), ticket)
	case conn != 0 && !slices.Contains(l.conns, conn):
		m.answer(protocol.Errorf(protocol.NotYours, "lease %d is not this connection's", id), ticket)
	default:
		return l
	}
	return nil
}

func (e Inspect) apply(m *Machine) {
	if l := m.find(e.Lease, e.Ticket); l != nil {
		m.emit(Reply{Ticket: e.Ticket, Lease: new(l.Record)})
	}
}

func (e Attach) apply(m *Machine) {
	if l := m.find(e.Lease, e.Ticket); l != nil {
		m.addConn(l, e.Conn)
		m.rejoin(l, e.Conn, e.Client)
		m.emit(Reply{Ticket: e.Ticket, Lease: new(l.Record)})
	}
}

func (m *Machine) addConn(l *lease, conn ConnID) {
	if !slices.Contains(l.conns, conn) {
		l.conns = append(l.conns, conn)
		m.claimsOf(conn).leases[l.ID] = l
	}
}

func (m *Machine) dropConn(l *lease, conn ConnID, reason string) {
	l.conns = slices.DeleteFunc(l.conns, func(c ConnID) bool { return c == conn })
	delete(m.conns[conn].leases, l.ID)
	wasRunner := l.dropRunner(l.runnerOf[conn])
	delete(l.runnerOf, conn)
	if !m.endIfUnkept(l, reason) && wasRunner {
		m.keepersChanged(l)
	}
}

func (e Release) apply(m *Machine) {
	l := m.findOwn(e.Lease, e.Conn, e.Ticket)
	if l == nil {
		return
	}
	if e.Conn != 0 {
		m.dropConn(l, e.Conn, ReasonReleased)
	} else {
		m.dropTTL(l, ReasonReleased)
	}
	m.emit(Reply{Ticket: e.Ticket, Durable: e.Conn == 0})
}

func (e Renew) apply(m *Machine) {
	if m.outage != nil {
		m.answer(m.outage, e.Ticket)
	} else if l := m.findOwn(e.Lease, 0, e.Ticket); l != nil {
		l.TTL = cmp.Or(e.TTL, l.TTL)
		m.restartTTL(l)
		m.emit(Reply{Ticket: e.Ticket, Lease: new(l.Record), Durable: true})
	}
}

func (m *Machine) restartTTL(l *lease) {
	m.expireAt(l, m.now.Add(l.TTL))
	m.keepersChanged(l)
}

func (m *Machine) expireAt(l *lease, at time.Time) {
	l.Expires = at
	m.alarms.set(&l.expiry, at, func() {
		if l.Visited {
			m.restartTTL(l)
		} else {
			m.dropTTL(l, ReasonExpired)
		}
	})
}

func (m *Machine) dropTTL(l *lease, reason string) {
	m.alarms.clear(&l.expiry)
	l.Expires, l.Visited = time.Time{}, false
	if !m.endIfUnkept(l, reason) {
		m.keepersChanged(l)
	}
}

func (e Hold) apply(m *Machine) {
	switch l := m.findOwn(e.Lease, e.Conn, e.Ticket); {
	case l == nil:
	case m.cfg.BrowsersOnly:
		m.answer(protocol.Errorf(protocol.Unsupported, "with the kubernetes allocator no process can hold a lease; take it over HTTP, as offstage run --url does"), e.Ticket)
	case e.Gone:
		m.answer(protocol.Errorf(protocol.NoProcess, "process %d has ended, or cannot be opened", e.Holder.PID), e.Ticket)
	case len(l.Holds) >= MaxHolds:
		m.answer(protocol.Errorf(protocol.BadRequest, "a lease has at most %d holds", MaxHolds), e.Ticket)
	default:
		l.Holds = append(slices.Clip(l.Holds), e.Holder)
		if e.Runner.PID != 0 {
			l.addRunner(e.Conn, e.Runner)
		}
		m.indexHold(l, e.Holder)
		m.keepersChanged(l)
		m.tell(l, protocol.EventHeld, "", "is held by process %d", e.Holder.PID)
		m.emit(Reply{Ticket: e.Ticket, Durable: true})
	}
	if !e.Gone && m.processes[e.Holder.Process] == nil {
		m.emit(Unwatch{Process: e.Holder.Process})
	}
}

func (m *Machine) indexHold(l *lease, h Holder) {
	if h.Shim {
		m.shims[h.PID] = h.Process
	}
	if !slices.Contains(m.processes[h.Process], l) {
		m.processes[h.Process] = append(m.processes[h.Process], l)
	}
}

func (m *Machine) forgetProcess(p Process) {
	delete(m.processes, p)
	if m.shims[p.PID] == p {
		delete(m.shims, p.PID)
	}
}

func (e Exited) apply(m *Machine) {
	leases := m.processes[e.Process]
	m.forgetProcess(e.Process)
	for _, l := range leases {
		l.Holds = slices.DeleteFunc(slices.Clone(l.Holds), func(h Holder) bool { return h.Process == e.Process })
		l.dropRunner(e.Process)
		if !m.endIfUnkept(l, ReasonExited) {
			m.keepersChanged(l)
		}
	}
}

// keepersChanged records the keepers that outlive a broker, wherever they are needed without one.
func (m *Machine) keepersChanged(l *lease) {
	if l.Desktop != "" || l.surface != nil {
		keep := Keep{Desktop: l.Desktop, Until: l.Expires}
		if l.surface != nil {
			keep.Surface = l.Surface
		}
		for _, h := range l.Holds {
			keep.Holders = append(keep.Holders, h.Process)
		}
		m.emit(keep)
	}
	if l.stored = l.stored || len(l.Holds) > 0 || l.expiry.isSet(); l.stored {
		m.write(PutLease{Lease: l.Record})
	}
}

package lease

import (
	"cmp"
	"slices"
	"time"

	"github.com/offstage-dev/offstage/internal/browser/spec"
	"github.com/offstage-dev/offstage/internal/lease/wording"
	"github.com/offstage-dev/offstage/protocol"
)

// lease is a lease from its admission to its end.
type lease struct {
	Record
	state   leaseState
	surface *surface

	// These fields are used while the lease is starting.
	request  *request
	nextPort int
	search   *portSearch // only for stable ports
	openSeq  uint64      // the order in which its Open was emitted

	// These fields are used once the lease is granted.
	conns      []ConnID
	runnerOf   map[ConnID]Process
	searching  []string // the marks of the trees whose strays are being ended
	expiry     alarm
	cdpClients int  // counted only for a hosted lease
	stored     bool // the store has a record of it
	endWaiters []Ticket
	nested     map[*request]bool // queued requests from its own command

	// These fields are used by open and on-demand leases.
	opener      ConnID // the connection that asked for it
	browserUses int
	otherUses   int
	asks        int // the requests for help, each of which is also one of browserUses
	logins      spec.Logins
	inside      []*lease // the leases whose command asked for it
	unparking   *request // its request for a browser
	parking
}

// find returns the lease if it is granted and not revoked, and the caller may see it. Otherwise it answers the ticket
// with an error, and returns nil.
func (m *Machine) find(id ID, ticket Ticket) *lease {
	l, err := m.live(m.caller, id)
	if err != nil {
		m.answer(err, ticket)
	}
	return l
}

func (m *Machine) live(by Caller, id ID) (*lease, *protocol.Error) {
	l, reason := m.leaseFor(by, id), m.history.reasonFor(by, id)
	if l != nil && l.live() {
		if l.state != leaseRevoked {
			return l, nil
		}
		reason = l.Revoked
	}
	if m.outage != nil && reason != ReasonOutage { // another broker may own the lease, or its end may never be stored
		return nil, m.outage
	}
	return nil, wording.NoLease(int64(id), reason)
}

// findOwn is like find, but also requires that conn keeps the lease or, if conn is 0, that a TTL keeps it.
func (m *Machine) findOwn(id ID, conn ConnID, ticket Ticket) *lease {
	switch l := m.find(id, ticket); {
	case l == nil:
	case conn == 0 && !l.expiry.isSet():
		m.answer(wording.NoTTL(int64(id)), ticket)
	case conn != 0 && !slices.Contains(l.conns, conn):
		m.answer(wording.NotYours(int64(id)), ticket)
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
		m.touch(l)
		if e.Log && !l.Log {
			l.Log = true
			m.keepersChanged(l)
		}
		m.emit(Reply{Ticket: e.Ticket, Lease: new(l.Record)})
	}
}

func (m *Machine) addConn(l *lease, conn ConnID) {
	if !slices.Contains(l.conns, conn) {
		l.conns = append(l.conns, conn)
		m.connStateOf(conn).leases[l.ID] = l
	}
}

func (m *Machine) dropConn(l *lease, conn ConnID, reason string) {
	l.conns = slices.DeleteFunc(l.conns, func(c ConnID) bool { return c == conn })
	delete(m.conns[conn].leases, l.ID)
	wasRunner := l.dropRunner(l.runnerOf[conn])
	delete(l.runnerOf, conn)
	m.touch(l)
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
		l.dropFinishedTrees(l.runnerOf[e.Conn])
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
	m.startTTL(l)
	m.keepersChanged(l)
}

func (m *Machine) startTTL(l *lease) {
	if l.Expires = (time.Time{}); l.Open {
		m.restartIdleTimeout(l)
	} else {
		m.expireAt(l, m.now.Add(l.TTL))
	}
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
		m.answer(wording.NoHolds, e.Ticket)
	case e.Gone:
		m.answer(wording.NoProcess(e.Holder.PID), e.Ticket)
	case len(l.Holds) >= MaxHolds:
		m.answer(wording.TooManyHolds(MaxHolds), e.Ticket)
	default:
		l.Holds = append(slices.Clip(l.Holds), e.Holder)
		if e.Runner.PID != 0 {
			l.addRunner(e.Conn, e.Runner)
		}
		if e.Tree.Mark != "" {
			l.addTree(e.Tree, e.Holder.Process, e.Runner)
		}
		m.indexHold(l, e.Holder)
		m.keepWatching(e.Holder.Process)
		m.keepersChanged(l)
		m.announceLease(l, protocol.EventHeld, "", l.words().Held(e.Holder.PID))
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

// keepWatching withdraws this step's Unwatch of p. There is one if p's last lease ended at a deadline that was overdue
// when the step began.
func (m *Machine) keepWatching(p Process) {
	m.out.Effects = slices.DeleteFunc(m.out.Effects, func(e Effect) bool {
		unwatch, ok := e.(Unwatch)
		return ok && unwatch.Process == p
	})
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

// keepersChanged passes a lease's holders and TTL to the parts that need them if the broker disappears: the
// lease's desktop, its browser and the store.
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

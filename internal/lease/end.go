package lease

import (
	"cmp"
	"slices"

	"github.com/offstage-dev/offstage/internal/lease/wording"
	"github.com/offstage-dev/offstage/internal/util/text"
	"github.com/offstage-dev/offstage/protocol"
)

func (l *lease) kept() bool {
	if len(l.Trees) > 0 {
		return true
	}
	if l.state == leaseRevoked {
		// The lease's resources must not be lent again while a process tree that we started still uses them.
		return slices.ContainsFunc(l.Holds, func(h Holder) bool { return h.Shim })
	}
	return len(l.conns) > 0 || len(l.Holds) > 0 || l.expiry.isSet()
}

// endIfUnkept ends a lease if its last keeper has gone, and reports whether it did.
func (m *Machine) endIfUnkept(l *lease, reason string) bool {
	if l.abandoned() {
		m.revokeAbandoned(l, reason)
		return l.state == leaseEnded
	}
	if l.kept() {
		m.endStrays(l, false)
		return false
	}
	reason = cmp.Or(l.Revoked, reason)
	message := l.words().Ended(reason)
	if l.state != leaseRevoked {
		m.endAccess(l, message)
	}
	m.announceLease(l, protocol.EventEnded, reason, message)
	m.history.add(l, reason)
	m.alarms.clear(&l.expiry)
	m.forgetKey(l)
	for _, conn := range l.conns {
		delete(m.conns[conn].leases, l.ID)
	}
	for _, h := range l.Holds {
		m.dropHold(l, h.Process)
	}
	if l.stored {
		m.write(DropLease{Lease: l.ID})
	}
	m.free(l)
	for _, ticket := range l.endWaiters {
		m.emit(Reply{Ticket: ticket, Durable: true})
	}
	return true
}

// endAccess disconnects a lease's CDP clients and viewers. A revoked lease loses them at once, although it keeps its
// resources until its processes have gone.
func (m *Machine) endAccess(l *lease, why string) {
	m.dropFromAsks(l, text.Safe(why))
	m.endOnDemand(l, why)
	if l.HasAddresses() {
		m.emit(CutOff{Lease: l.ID, Why: text.Safe(why)})
	}
	if l.HasAddresses() || l.Desktop != "" {
		m.endViewers(Subject{Lease: l.ID}, why)
	}
}

// forgetKey frees a lease's key and its name for other requests.
func (m *Machine) forgetKey(l *lease) {
	if req := m.names[l.Name]; req != nil && req.lease == l {
		delete(m.names, l.Name)
	}
	if req := m.keys[l.Key]; req != nil && req.lease == l {
		delete(m.keys, l.Key)
	}
}

func (m *Machine) dropHold(l *lease, p Process) {
	leases, watched := m.processes[p]
	if leases = slices.DeleteFunc(leases, func(other *lease) bool { return other == l }); len(leases) > 0 {
		m.processes[p] = leases
	} else if watched {
		m.forgetProcess(p)
		m.emit(Unwatch{Process: p})
	}
}

// revoke takes a lease back from its keepers. It ends the trees that we started, and no other process.
func (m *Machine) revoke(l *lease, reason, why string) {
	if l.state == leaseRevoked {
		return
	}
	m.moveLease(l, leaseRevoked)
	l.Revoked = reason
	m.forgetKey(l)
	message := l.words().TakenBack(why)
	m.endAccess(l, message)
	m.announceLease(l, protocol.EventRevoked, reason, message)
	if !m.endIfUnkept(l, reason) {
		m.keepersChanged(l)
		m.endTrees(l)
	}
}

func (m *Machine) endTrees(l *lease) {
	for _, h := range l.Holds {
		if h.Shim {
			m.emit(EndTree{Shim: h.Process})
		}
	}
}

func (e End) apply(m *Machine) {
	l := m.leaseFor(m.caller, e.Lease)
	if l == nil || !l.live() {
		m.find(e.Lease, e.Ticket) // find answers the ticket with the right error
		return
	}
	l.endWaiters = append(l.endWaiters, e.Ticket)
	m.revoke(l, ReasonOperator, wording.EndedByRequest)
}

func (e Shutdown) apply(m *Machine) {
	m.shutdownWaiters = append(m.shutdownWaiters, e.Ticket)
	if m.stopping {
		return
	}
	m.stopping = true
	m.stopAwaitingWaiters()
	m.announce(protocol.Event{Event: protocol.EventStopping}, nil, ErrStopping.Message)
	m.withdrawAsks(func(*ask) bool { return true }, ErrStopping)
	for _, req := range m.queue.all.list() {
		m.refuse(req, ErrStopping)
	}
	for _, s := range m.slots {
		m.answerClearWaiters(s, ErrStopping)
	}
	for _, l := range inOrder(m.leases) {
		if l.live() {
			m.revoke(l, ReasonStopped, wording.BrokerStopped)
		} else {
			m.refuse(l.request, ErrStopping)
		}
	}
}

func (m *Machine) finishStopping() {
	for _, s := range m.pool.all.list() {
		if s.lease == nil {
			m.beginStop(s, ReasonOperator)
		}
	}
	if len(m.leases) == 0 && len(m.pool.byID) == 0 && !m.anyForcedScrub() {
		m.answer(m.checkForeign(), m.shutdownWaiters...)
		m.shutdownWaiters = nil
	}
}

// Unfinished returns an error that describes what a Shutdown is still waiting for, or nil if there is nothing.
func (m *Machine) Unfinished() error {
	var left []string
	for _, l := range inOrder(m.leases) {
		left = append(left, l.words().StillRunning())
	}
	for _, s := range m.pool.all.list() {
		if s.lease == nil {
			left = append(left, s.words().StillRunning(s.failure))
		}
	}
	return wording.Unfinished(left)
}

// history records why the most recent leases ended, so that a holder that asks afterwards can be told.
type history struct {
	reasons map[ID]ending
	order   []ID
	names   map[string]ID // the latest lease that has or had each name
	nameOf  map[ID]string
}

type ending struct{ user, reason string }

// reasonFor returns why a lease ended, or "" if that is forgotten or the caller may not know.
func (h *history) reasonFor(by Caller, id ID) string {
	if ended := h.reasons[id]; by.Sees(ended.user) {
		return ended.reason
	}
	return ""
}

func (h *history) name(name string, id ID) {
	if name == "" {
		return
	}
	if h.names == nil {
		h.names, h.nameOf = map[string]ID{}, map[ID]string{}
	}
	delete(h.nameOf, h.names[name])
	h.names[name], h.nameOf[id] = id, name
}

func (h *history) add(l *lease, reason string) {
	if h.reasons == nil {
		h.reasons = map[ID]ending{}
	}
	h.reasons[l.ID], h.order = ending{l.User, reason}, append(h.order, l.ID)
	if len(h.order) > maxHistory {
		delete(h.reasons, h.order[0])
		delete(h.names, h.nameOf[h.order[0]])
		delete(h.nameOf, h.order[0])
		h.order = h.order[1:]
	}
}

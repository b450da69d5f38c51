package lease

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/offstage-dev/offstage/protocol"
)

func (l *lease) kept() bool {
	if l.Revoked != "" {
		// Its parts must not go to another while a tree of ours still uses them.
		return slices.ContainsFunc(l.Holds, func(h Holder) bool { return h.Shim })
	}
	return len(l.conns) > 0 || len(l.Holds) > 0 || l.expiry.isSet()
}

// endIfUnkept ends a lease whose last keeper has gone, and says whether it did.
func (m *Machine) endIfUnkept(l *lease, reason string) bool {
	if l.kept() {
		return false
	}
	reason = cmp.Or(l.Revoked, reason)
	m.tell(l, protocol.EventEnded, reason, "ended: %s", reason)
	m.history.add(l.ID, reason)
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
	for _, ticket := range l.enders {
		m.emit(Reply{Ticket: ticket, Durable: true})
	}
	return true
}

func (m *Machine) forgetKey(l *lease) {
	if a := m.keys[l.Key]; a != nil && a.lease == l {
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
	if l.Revoked != "" {
		return
	}
	l.Revoked = reason
	m.forgetKey(l)
	m.tell(l, protocol.EventRevoked, reason, "was taken back: %s", why)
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
	l := m.leases[e.Lease]
	if l == nil || !l.live {
		m.find(e.Lease, e.Ticket) // for its refusal
		return
	}
	l.enders = append(l.enders, e.Ticket)
	m.revoke(l, ReasonOperator, "it was ended by request")
}

func (e Shutdown) apply(m *Machine) {
	m.stoppers = append(m.stoppers, e.Ticket)
	if m.stopping {
		return
	}
	m.stopping = true
	m.announce(protocol.Event{Event: protocol.EventStopping}, nil, "the broker is stopping")
	for _, a := range m.queue.all.list() {
		m.refuse(a, ErrStopping)
	}
	for _, s := range m.slots {
		m.answerClearers(s, ErrStopping)
	}
	for _, l := range inOrder(m.leases) {
		if l.live {
			m.revoke(l, ReasonStopped, "the broker was stopped")
		} else {
			m.refuse(l.asker, ErrStopping)
		}
	}
}

func (m *Machine) finishStopping() {
	for _, s := range m.pool.all.list() {
		if s.lease == nil {
			m.claim(s, ReasonOperator)
		}
	}
	if len(m.leases) == 0 && len(m.pool.byID) == 0 {
		m.answer(m.checkForeign(), m.stoppers...)
		m.stoppers = nil
	}
}

// Unfinished says what a Shutdown is still waiting for, if anything.
func (m *Machine) Unfinished() error {
	var left []string
	for _, l := range inOrder(m.leases) {
		left = append(left, fmt.Sprintf("the command of %s has not ended", l))
	}
	for _, s := range m.pool.all.list() {
		if s.lease == nil {
			left = append(left, fmt.Sprintf("%s could not be stopped: %v", describe("browser "+string(s.ID), s.Profile), cmp.Or(s.failure, errNoAnswer)))
		}
	}
	const most = 3 // the cause is usually one and the same
	if len(left) > most {
		left = append(left[:most], fmt.Sprintf("and %d more", len(left)-most))
	}
	if len(left) == 0 {
		return nil
	}
	return errors.New(strings.Join(left, "; ") + "; run `offstage stop` again to finish")
}

var errNoAnswer = errors.New("its allocator has not answered")

// history remembers why the latest leases ended, for a holder that asks too late.
type history struct {
	reasons map[ID]string
	order   []ID
}

func (h *history) add(id ID, reason string) {
	if h.reasons == nil {
		h.reasons = map[ID]string{}
	}
	h.reasons[id], h.order = reason, append(h.order, id)
	if len(h.order) > maxHistory {
		delete(h.reasons, h.order[0])
		h.order = h.order[1:]
	}
}

package lease

import (
	"time"

	"github.com/offstage-dev/offstage/protocol"
)

// outageGrace is how long CDP clients ride out an outage. It ends before a silent broker loses the store's lock.
const outageGrace = 3 * time.Second

// Outage says that a store which another broker could take over is out of
// reach, or with no Err, that it is ours again.
//
// Meanwhile a successor may be at work. So nothing is granted or renewed,
// waiters keep their places, and no way leads to a browser that it could lend again.
type Outage struct{ Err error }

func (e Outage) apply(m *Machine) {
	if e.Err == nil {
		m.endOutage()
		return
	}
	m.outage = protocol.Errorf(protocol.Unavailable, "%v", e.Err)
	for _, l := range inOrder(m.leases) {
		if !l.stored && m.lendsAgain(l) { // a successor would take this lease for void
			m.revoke(l, ReasonOutage, "the broker has lost its database, and only a connection keeps this lease")
		}
	}
	m.alarms.set(&m.grace, m.now.Add(outageGrace), func() {
		for _, l := range inOrder(m.leases) {
			if m.lendsAgain(l) { // a successor could end this lease, and we would not hear of it
				l.suspended = true
				m.emit(Suspend{Lease: l.ID})
			}
		}
	})
}

// lendsAgain says whether l has a browser that will serve others. A throwaway would only be stopped.
func (m *Machine) lendsAgain(l *lease) bool {
	return l.live && l.surface != nil && (l.Profile != "" || m.cfg.Fixed)
}

func (m *Machine) endOutage() {
	m.outage = nil
	m.alarms.clear(&m.grace)
	for _, l := range inOrder(m.leases) {
		if l.suspended {
			l.suspended = false
			m.emit(Open{Lease: l.Record})
		}
	}
}

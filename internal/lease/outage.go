package lease

import "github.com/offstage-dev/offstage/protocol"

// Outage says that a store which another broker could take over is out of
// reach, or with no Err, that it is ours again.
//
// Meanwhile a successor may be at work. So nothing is granted or renewed,
// waiters keep their places, and no lease outlives what the store says of it.
type Outage struct{ Err error }

func (e Outage) apply(m *Machine) {
	if m.outage = nil; e.Err == nil {
		return
	}
	m.outage = protocol.Errorf(protocol.Unavailable, "%v", e.Err)
	for _, l := range inOrder(m.leases) {
		// A successor would take this lease for void, and lend its browser again. It would only stop a throwaway.
		if l.live && !l.stored && l.surface != nil && (l.Profile != "" || m.cfg.Fixed) {
			m.revoke(l, ReasonOutage, "the broker has lost its database, and only a connection keeps this lease")
		}
	}
}

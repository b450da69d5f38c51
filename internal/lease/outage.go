package lease

import (
	"time"

	"github.com/offstage-dev/offstage/internal/lease/wording"
	"github.com/offstage-dev/offstage/protocol"
)

// outageGrace is how long CDP clients stay connected during an outage. It ends before a broker that cannot reach
// the store loses the store's lock.
const outageGrace = 3 * time.Second

// Outage reports that a shared store, which another broker could take over, is unreachable. If Err is nil, it
// reports that this broker has the store again.
//
// During an outage another broker may have taken over. So no client is told of a grant or a renewal, waiters keep their
// places, and clients lose access to any browser that the other broker could lend again.
type Outage struct{ Err error }

func (e Outage) apply(m *Machine) {
	if e.Err == nil {
		m.endOutage()
		return
	}
	m.outage = protocol.Errorf(protocol.Unavailable, "%v", e.Err)
	for _, l := range inOrder(m.leases) {
		if !l.stored && l.hasReusableBrowser() { // the lease is not stored, so a new broker would treat it as ended
			m.revoke(l, ReasonOutage, wording.StoreLost)
		}
	}
	m.alarms.set(&m.grace, m.now.Add(outageGrace), func() {
		for _, l := range inOrder(m.leases) {
			if l.state == leaseGranted && l.hasReusableBrowser() { // a new broker could end this lease without our knowing
				m.moveLease(l, leaseSuspended)
				m.emit(Suspend{Lease: l.ID})
			}
		}
	})
}

// hasReusableBrowser reports whether l has a browser that can serve later leases. A throwaway cannot, because it
// is stopped when its lease ends. The same is true of a browser with a private profile.
func (l *lease) hasReusableBrowser() bool {
	return l.live() && l.surface != nil && !l.surface.Throwaway() && !IsPrivate(l.Profile)
}

func (m *Machine) endOutage() {
	m.outage = nil
	m.alarms.clear(&m.grace)
	for _, l := range inOrder(m.leases) {
		if l.state == leaseSuspended {
			m.moveLease(l, leaseGranted)
			m.emit(Open{Lease: l.Record})
		}
	}
}

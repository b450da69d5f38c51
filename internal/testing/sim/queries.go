package sim

import (
	"github.com/offstage-dev/offstage/internal/lease"
	"github.com/offstage-dev/offstage/protocol"
)

// query calls the machine's read-only methods, and compares their answers with the checker's state.
func (s *sim) query() {
	m, c := s.broker.machine, &s.check

	key := s.someKeyName()
	keyed, asked := c.byKey(key)
	must(m.Fresh(lease.Caller{}, key) == (keyed == nil && asked == nil && !c.barred[key]), "hosted: a key is fresh unless it is barred or in use", key)

	id, _ := s.someLease()
	_, err := m.Live(lease.Caller{}, id)
	must((err == nil) == (c.liveGrant(id) != nil), "a lease is live until it ends or is taken back", id)
	_, err = m.Locate(lease.Caller{}, lease.Subject{Lease: id})
	must(err != nil || c.watchable[id], "6: only a live lease can be watched", id)
	if g := c.leases[id]; g != nil {
		for _, h := range m.HoldsOf(id) {
			must(g.holds[h.PID] == h, "a lease's holds are its keepers", id, h.PID)
		}
	}

	surface, _ := someKey(s, c.surfaces)
	_, exists := m.Surface(surface)
	must(exists == (surface != ""), "a browser has a record until it has gone", surface)

	must(m.Unfinished() != nil || len(c.leases)+len(c.surfaces) == 0, "13: a stop that is not finished says why")
	c.occupancy(m.Occupancy(), m.View(lease.Caller{}).Status)
	c.successor("docker", m.CheckSuccessor("docker"))

	s.step(lease.Inspect{Lease: id, Ticket: s.ticket(nil)})
}

func (c *checker) occupancy(level lease.Occupancy, status protocol.Status) {
	busy := len(c.leases)+len(c.requests)+len(c.asks) > 0
	for _, slot := range status.Slots {
		busy = busy || slot.State == protocol.SlotDirty
	}
	for _, s := range c.surfaces {
		busy = busy || s.controlled() || s.retained && !s.claimed && !c.rules.Fixed
	}
	switch {
	case busy:
		must(level == lease.Busy, "a broker with something to lose is busy", level)
	case len(c.surfaces) > 0:
		must(level == lease.Warm, "a broker with only idle browsers is warm", level)
	default:
		must(level == lease.Empty, "a broker with nothing to lose is empty", level)
	}
}

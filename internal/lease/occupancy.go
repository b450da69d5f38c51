package lease

// Occupancy says how much would be lost if the broker stopped now.
type Occupancy int

// The levels of Occupancy.
const (
	// Empty means that there is nothing but clean desktops, which are cheap to make again.
	Empty Occupancy = iota
	// Warm means that there are browsers, but that each will stop by itself at the idle TTL.
	Warm
	// Busy means that there is a lease, a request, a retained browser, a person in control or a dirty desktop.
	Busy
)

// Occupancy returns the current level.
func (m *Machine) Occupancy() Occupancy {
	if len(m.leases) > 0 || len(m.tickets) > 0 || len(m.asks) > 0 || len(m.pool.byID) > m.pool.transient {
		return Busy
	}
	for _, s := range m.slots {
		if !s.free() {
			return Busy
		}
	}
	if len(m.pool.byID) > 0 {
		return Warm
	}
	return Empty
}

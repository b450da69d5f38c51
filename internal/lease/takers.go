package lease

import "slices"

// addTakers records the users who have repeated a request, because they get the same lease as its first sender.
func (m *Machine) addTakers(first *request, users []string) {
	takers := &first.Takers
	if first.lease != nil {
		takers = &first.lease.Takers
	}
	for _, user := range users {
		if slices.Contains(*takers, user) {
			continue
		}
		*takers = append(slices.Clip(*takers), user)
		if l := first.lease; l != nil && l.stored {
			m.write(PutLease{Lease: l.Record})
		}
	}
}

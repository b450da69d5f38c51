package broker

import "github.com/offstage-dev/offstage/internal/lease"

// Parking reports whether a lease is live and has its browser on demand, and whether that browser is parked. It does not
// wake the browser.
func (a *Access) Parking(id lease.ID) (onDemand, parked bool) {
	l, _, err := a.browserOf(id)
	onDemand = err == nil && l.OnDemand != nil
	return onDemand, onDemand && l.Surface == ""
}

// browserOf returns a live lease, and its browser if it has one now.
func (a *Access) browserOf(id lease.ID) (lease.Record, lease.SurfaceRecord, error) {
	leases, surfaces := make(chan lease.Record, 1), make(chan lease.SurfaceRecord, 1)
	err := a.b.consult(func() error {
		l, err := a.b.machine.Live(a.caller, id)
		s, _ := a.b.machine.Surface(l.Surface)
		leases <- l
		surfaces <- s
		return err
	})
	if err != nil {
		return lease.Record{}, lease.SurfaceRecord{}, err
	}
	return <-leases, <-surfaces, nil
}

package broker

import (
	"os"

	"github.com/offstage-dev/offstage/internal/lease"
)

// Activity is what the broker is doing, for deciding whether it is still needed.
type Activity struct {
	// Occupancy is lease.Busy while any client is connected.
	Occupancy lease.Occupancy
	// Connections counts the clients that have ever connected.
	Connections int64
}

// Activity returns the current activity.
func (b *Broker) Activity() Activity {
	answer := make(chan Activity, 1)
	if !b.doAndWait(func() { answer <- Activity{b.occupancy(), int64(b.lastConn)} }) {
		return Activity{Occupancy: lease.Busy}
	}
	return <-answer
}

// OccupancyChanged receives a value after the broker's occupancy has changed.
func (b *Broker) OccupancyChanged() <-chan struct{} { return b.occupancyChanged }

func (b *Broker) occupancy() lease.Occupancy {
	if len(b.sessions) > 0 {
		return lease.Busy
	}
	return b.machine.Occupancy()
}

func (b *Broker) noteOccupancy() {
	if now := b.occupancy(); now != b.lastOccupancy {
		b.lastOccupancy = now
		select {
		case b.occupancyChanged <- struct{}{}:
		default:
		}
	}
}

// RestoreFolders makes the folders of live leases again, after the state folder has been deleted.
// It runs in the loop so that it cannot bring back the folder of a lease that has just ended.
func (b *Broker) RestoreFolders() {
	b.doAndWait(func() {
		for id := range b.opening {
			_ = os.MkdirAll(b.folders.of(id), 0o700)
		}
	})
}

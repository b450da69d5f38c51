package sim

import (
	"context"
	"maps"

	"github.com/offstage-dev/offstage/internal/lease"
)

// memory is a Store that never fails: the simulated journal adds the faults.
type memory struct {
	leases   map[lease.ID]lease.Record
	surfaces map[lease.SurfaceID]lease.SurfaceRecord
	counters map[string]int64
	bars     map[int64]lease.Bar
	users    map[string]lease.User
	ports    map[int]lease.StablePort
}

// NewMemory returns an empty Store that is fast enough for a million seeds.
func NewMemory() Store {
	return &memory{
		leases: map[lease.ID]lease.Record{}, surfaces: map[lease.SurfaceID]lease.SurfaceRecord{}, counters: map[string]int64{}, bars: map[int64]lease.Bar{},
		users: map[string]lease.User{}, ports: map[int]lease.StablePort{},
	}
}

func (m *memory) Load(context.Context) (lease.Stored, error) {
	stored := lease.Stored{Counters: maps.Clone(m.counters)}
	for _, id := range keys(m.leases) {
		stored.Leases = append(stored.Leases, m.leases[id])
	}
	for _, id := range keys(m.surfaces) {
		stored.Surfaces = append(stored.Surfaces, m.surfaces[id])
	}
	for _, number := range keys(m.bars) {
		stored.Bars = append(stored.Bars, m.bars[number])
	}
	for _, name := range keys(m.users) {
		stored.Users = append(stored.Users, m.users[name])
	}
	for _, port := range keys(m.ports) {
		stored.Ports = append(stored.Ports, m.ports[port])
	}
	return stored, nil
}

func (m *memory) Commit(_ context.Context, writes []lease.Write) error {
	for _, write := range writes {
		switch w := write.(type) {
		case lease.PutLease:
			m.leases[w.Lease.ID] = w.Lease
		case lease.DropLease:
			delete(m.leases, w.Lease)
		case lease.PutSurface:
			m.surfaces[w.Surface.ID] = w.Surface
		case lease.DropSurface:
			delete(m.surfaces, w.Surface.ID)
		case lease.Bar:
			m.bars[w.Number] = w
		case lease.DropBar:
			delete(m.bars, w.Number)
		case lease.PutUser:
			m.users[w.User.Name] = w.User
		case lease.DropUser:
			delete(m.users, w.Name)
		case lease.StablePort:
			m.ports[w.Port] = w
		case lease.SetCounter:
			m.counters[w.Name] = w.Value
		}
	}
	return nil
}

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
}

// NewMemory returns an empty Store that is fast enough for a million seeds.
func NewMemory() Store {
	return &memory{leases: map[lease.ID]lease.Record{}, surfaces: map[lease.SurfaceID]lease.SurfaceRecord{}, counters: map[string]int64{}}
}

func (m *memory) Load(context.Context) (lease.Stored, error) {
	stored := lease.Stored{Counters: maps.Clone(m.counters)}
	for _, id := range keys(m.leases) {
		stored.Leases = append(stored.Leases, m.leases[id])
	}
	for _, id := range keys(m.surfaces) {
		stored.Surfaces = append(stored.Surfaces, m.surfaces[id])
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
		case lease.SetCounter:
			m.counters[w.Name] = w.Value
		}
	}
	return nil
}

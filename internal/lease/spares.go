package lease

import (
	"iter"
	"slices"
	"time"

	"github.com/offstage-dev/offstage/internal/browser/spec"
)

const (
	// sparePause delays the start of a spare, so that it does not slow down the lease that has just taken the
	// previous spare.
	sparePause = 500 * time.Millisecond
	// rapidDemand is the interval between grants below which a spare is started with no pause, because it would
	// otherwise be too late for the next request.
	rapidDemand = 2 * time.Second
)

// demand records which throwaways have been asked for, so that spares of the same specifications can be kept ready.
type demand struct {
	// recent has the latest request for each specification, newest first.
	recent []recentRequest
	pause  alarm
}

type recentRequest struct {
	spec.Request
	at time.Time
}

func (m *Machine) noteDemand(n needs) {
	if b := m.describeBrowser(n); !b.Throwaway() || b.policy().exclusive {
		return
	}
	rapid := slices.ContainsFunc(m.demand.recent, func(r recentRequest) bool {
		return r.Spec == n.wanted.Spec && m.now.Sub(r.at) < rapidDemand
	})
	if rapid {
		m.alarms.clear(&m.demand.pause)
	} else {
		m.alarms.set(&m.demand.pause, m.now.Add(sparePause), func() {})
	}
	others := slices.DeleteFunc(m.demand.recent, func(r recentRequest) bool { return r.Spec == n.wanted.Spec })
	others = others[:min(len(others), maxSpareSpecs-1)]
	m.demand.recent = slices.Insert(others, 0, recentRequest{Request: n.wanted, at: m.now})
}

func (m *Machine) spareBrowsers() iter.Seq[*surface] {
	return func(yield func(*surface) bool) {
		for unused := range m.pool.unused.all() {
			if !unused.spare || !yield(unused.surface) {
				return
			}
		}
	}
}

// makeSpareBrowsers fills free capacity with spares. The most recently requested specification comes first.
func (m *Machine) makeSpareBrowsers() {
	if m.demand.pause.isSet() || m.pool.pending > 0 {
		return
	}
	m.demand.recent = slices.DeleteFunc(m.demand.recent, func(r recentRequest) bool { return m.now.Sub(r.at) >= m.cfg.IdleTTL })
	for _, wanted := range m.demand.recent {
		missing := m.cfg.Spares
		for s := range m.spareBrowsers() {
			missing -= count(s.Spec == wanted.Spec)
		}
		for ; missing > 0 && m.headroom() > 0; missing-- {
			m.launch(SurfaceRecord{Spec: wanted.Spec}, wanted.Logins)
		}
	}
}

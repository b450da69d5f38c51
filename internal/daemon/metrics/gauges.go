package metrics

import (
	"context"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/offstage-dev/offstage/internal/lease"
	"github.com/offstage-dev/offstage/protocol"
)

var (
	slots    = prometheus.NewDesc("offstage_slots", "Slots, by state.", []string{"state"}, nil)
	surfaces = prometheus.NewDesc("offstage_surfaces", "Browsers, by state.", []string{"state"}, nil)
	limit    = prometheus.NewDesc("offstage_surfaces_limit", "The most browsers that may run at once.", nil, nil)
	waiters  = prometheus.NewDesc("offstage_waiters", "Queued requests, by priority.", []string{"priority"}, nil)
)

// gauges is a Prometheus collector that reports the broker's current state.
type gauges struct {
	rules  lease.Config
	status func(context.Context) (protocol.Status, error)
}

func (gauges) Describe(to chan<- *prometheus.Desc) {
	for _, desc := range []*prometheus.Desc{slots, surfaces, limit, waiters} {
		to <- desc
	}
}

func (g gauges) Collect(to chan<- prometheus.Metric) {
	status, err := g.status(context.Background())
	if err != nil {
		to <- prometheus.NewInvalidMetric(slots, err)
		return
	}
	dirty := 0
	for _, s := range status.Slots {
		if s.State == protocol.SlotDirty {
			dirty++
		}
	}
	states := map[string]int{protocol.SurfaceStarting: 0, protocol.SurfaceReady: 0, protocol.SurfaceLeased: 0, protocol.SurfaceStopping: 0}
	for _, s := range status.Surfaces {
		states[s.State]++
	}
	priorities := map[string]int{string(protocol.Interactive): 0, string(protocol.Background): 0}
	for _, w := range status.Waiters {
		priorities[string(w.Priority)]++
	}
	leased := len(status.Leases)
	for desc, counts := range map[*prometheus.Desc]map[string]int{
		slots:    {protocol.SlotFree: max(0, g.rules.Slots()-leased-dirty), protocol.SlotLeased: leased, protocol.SlotDirty: dirty},
		surfaces: states,
		waiters:  priorities,
	} {
		for label, count := range counts {
			to <- prometheus.MustNewConstMetric(desc, prometheus.GaugeValue, float64(count), label)
		}
	}
	to <- prometheus.MustNewConstMetric(limit, prometheus.GaugeValue, float64(g.rules.Browsers))
}

// Package metrics exports a broker's state and activity to Prometheus. No label contains text that a user supplied.
package metrics

import (
	"context"
	"errors"
	"net/http"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"
	"github.com/prometheus/client_golang/prometheus/promauto"
	"github.com/prometheus/client_golang/prometheus/promhttp"

	"github.com/offstage-dev/offstage/internal/lease"
	"github.com/offstage-dev/offstage/protocol"
)

// seconds lists the histogram buckets, which cover everything from a warm grant to a cold start and a long wait in the
// queue.
var seconds = []float64{.001, .005, .025, .1, .25, .5, 1, 2.5, 5, 10, 30, 60, 120, 300}

// Meter records a broker's metrics. It implements the broker package's Meter interface.
type Meter struct {
	registry                        *prometheus.Registry
	waits, starts                   *prometheus.HistogramVec
	ends, stops, refusals, failures *prometheus.CounterVec
}

// New returns a Meter. It initializes the common series to zero, so that Prometheus's rate function counts the first
// increment of each.
func New() *Meter {
	registry := prometheus.NewRegistry()
	registry.MustRegister(collectors.NewGoCollector(), collectors.NewProcessCollector(collectors.ProcessCollectorOpts{}))
	counter := func(name, help, label string, usual ...string) *prometheus.CounterVec {
		c := promauto.With(registry).NewCounterVec(prometheus.CounterOpts{Name: name, Help: help}, []string{label})
		for _, value := range usual {
			c.WithLabelValues(value)
		}
		return c
	}
	histogram := func(name, help string, kinds ...string) *prometheus.HistogramVec {
		h := promauto.With(registry).NewHistogramVec(prometheus.HistogramOpts{Name: name, Help: help, Buckets: seconds}, []string{"kind"})
		for _, kind := range kinds {
			h.WithLabelValues(kind)
		}
		return h
	}
	return &Meter{
		registry: registry,
		waits:    histogram("offstage_wait_seconds", "Time from a request to its grant, any start included.", "slot", "browser"),
		starts:   histogram("offstage_start_seconds", "Time to start a browser, or to start or scrub a desktop.", "desktop", "browser"),
		ends: counter("offstage_lease_ends_total", "Leases that have ended.", "reason",
			lease.ReasonReleased, lease.ReasonDisconnected, lease.ReasonExited, lease.ReasonExpired, lease.ReasonOperator, lease.ReasonSurfaceFailed),
		stops: counter("offstage_surface_stops_total", "Browsers that have been stopped.", "reason",
			lease.ReasonIdleTTL, lease.ReasonPressure, lease.ReasonReleased, lease.ReasonModeChange,
			lease.ReasonSurfaceFailed, lease.ReasonReconcile, lease.ReasonOperator),
		refusals: counter("offstage_refusals_total", "Requests for a lease that got an error.", "code",
			string(protocol.Full), string(protocol.QueueFull), string(protocol.WaitTimeout), string(protocol.StartFailed), string(protocol.NoPort)),
		failures: counter("offstage_failures_total", "Failed starts, desktops that died, and problems that no request waited for.", "kind",
			"desktop_start", "browser_start", "desktop_lost", "problem"),
	}
}

// Saw counts an event.
func (m *Meter) Saw(e protocol.Event) {
	switch {
	case e.Event == protocol.EventEnded:
		m.ends.WithLabelValues(e.Reason).Inc()
	case e.Event == protocol.EventSurface && e.State == "stopped":
		m.stops.WithLabelValues(e.Reason).Inc()
	case e.Event == protocol.EventDesktop && e.State == "lost":
		m.failures.WithLabelValues("desktop_lost").Inc()
	case e.Event == protocol.EventProblem:
		m.failures.WithLabelValues("problem").Inc()
	}
}

// Answered records how long a granted request waited, or counts a refused one.
func (m *Meter) Answered(withBrowser bool, took time.Duration, refusal *protocol.Error) {
	switch {
	case refusal != nil:
		m.refusals.WithLabelValues(string(refusal.Code)).Inc()
	case withBrowser:
		m.waits.WithLabelValues("browser").Observe(took.Seconds())
	default:
		m.waits.WithLabelValues("slot").Observe(took.Seconds())
	}
}

// Started records how long a start took, or counts its failure. It ignores a start that the broker cancelled.
func (m *Meter) Started(kind string, took time.Duration, err error) {
	if err == nil {
		m.starts.WithLabelValues(kind).Observe(took.Seconds())
	} else if !errors.Is(err, context.Canceled) {
		m.failures.WithLabelValues(kind + "_start").Inc()
	}
}

// Handler serves the metrics, with gauges read from status at each scrape. Call it once.
func (m *Meter) Handler(rules lease.Config, status func(context.Context) (protocol.Status, error)) http.Handler {
	m.registry.MustRegister(gauges{rules: rules, status: status})
	return promhttp.HandlerFor(m.registry, promhttp.HandlerOpts{})
}

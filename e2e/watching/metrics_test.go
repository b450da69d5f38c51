//go:build linux

package watching

import (
	"strings"
	"testing"

	"github.com/offstage-dev/offstage/internal/testing/rig"
	"github.com/offstage-dev/offstage/protocol"
)

func (w *world) awaitMetrics(lines ...string) (text string) {
	w.t.Helper()
	for _, line := range lines {
		rig.Await(w.t, line, func() bool {
			_, text = w.get("/metrics")
			return strings.Contains(text, "\noffstage_"+line+"\n")
		})
	}
	return text
}

func TestMetricsFollowTheBroker(t *testing.T) {
	w := newWorld(t, "--max", 2)
	status, _, _ := w.fetch("GET", "/metrics", "")
	rig.Equal(t, "the status without a token", status, 401)
	w.awaitMetrics(`slots{state="free"} 2`, `surfaces_limit 4`, `surface_stops_total{reason="idle_ttl"} 0`)

	grant, c := w.Lease(protocol.LeaseRequest{Tag: "private"})
	w.Window(grant)
	rig.Check(t, c.Release(w.Context(), grant.Lease))
	w.AwaitSlot(1, protocol.SlotDirty)
	w.Lease(protocol.LeaseRequest{Desktop: new(false)})
	w.Exits(125, "offstage", "run", "--no-wait", "--", "true")
	w.Start("offstage", "run", "--priority", "background", "--", "true")
	h := w.browser("private", protocol.BrowserRequest{Profile: "private", Headless: true}, "")
	w.awaitMetrics(
		`slots{state="free"} 0`, `slots{state="leased"} 1`, `slots{state="dirty"} 1`, `surfaces{state="leased"} 1`,
		`waiters{priority="background"} 1`, `refusals_total{code="full"} 1`, `lease_ends_total{reason="released"} 1`,
		`wait_seconds_count{kind="slot"} 2`, `wait_seconds_count{kind="browser"} 1`,
		`start_seconds_count{kind="desktop"} 1`, `start_seconds_count{kind="browser"} 1`,
	)
	h.release()
	w.awaitMetrics(`surfaces{state="ready"} 1`)
	w.Must("offstage", "end", "--idle")
	if text := w.awaitMetrics(`surface_stops_total{reason="operator"} 1`); strings.Contains(text, "private") {
		t.Errorf("a tag or a profile is in the metrics:\n%s", text)
	}
}

func TestMetricsCountFailures(t *testing.T) {
	w := newWorld(t, "--browser-path", "/bin/false", "--xvfb-path", "/bin/false")
	w.Exits(125, "offstage", "run", "--headless", "--", "true")
	w.Exits(125, "offstage", "run", "--", "true")
	w.awaitMetrics(`failures_total{kind="browser_start"} 1`, `failures_total{kind="desktop_start"} 1`, `refusals_total{code="start-failed"} 1`)
}

func TestMetricsCountABrowserThatHangsAtItsStart(t *testing.T) {
	w := newWorld(t, "--browser-path", rig.Stalling(t), "--start-timeout", "1s")
	w.Exits(125, "offstage", "run", "--headless", "--", "true")
	w.awaitMetrics(`failures_total{kind="browser_start"} 1`)
}

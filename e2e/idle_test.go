//go:build linux

package e2e

import (
	"path/filepath"
	"testing"

	"github.com/offstage-dev/offstage/internal/testing/rig"
)

// outlastIdleExit waits for longer than the tests' --idle-exit. It does so by waiting until a broker in another home
// has exited because it was idle.
func outlastIdleExit(t *testing.T) {
	t.Helper()
	clock := rig.New(t)
	clock.Setenv("OFFSTAGE_IDLE_EXIT", "2500ms")
	clock.Must("offstage", "run", "--no-desktop", "--", "true")
	rig.AwaitGone(t, brokers(clock)...)
}

func TestAnAutomaticBrokerExitsWhenIdleAndItsSettingsCarryOver(t *testing.T) {
	r := newRig(t, "Xvfb")
	r.Setenv("OFFSTAGE_IDLE_EXIT", "500ms")
	r.Setenv("OFFSTAGE_MAX", "3")
	r.Must("offstage", "run", "--", "true")
	rig.Await(t, "the broker and its desktops to go", func() bool { return len(r.Processes()) == 0 })
	rig.Match(t, r.Log(), `--idle-exit`)

	r.Unsetenv("OFFSTAGE_MAX")
	n := startTenant(t, r, "--no-desktop")
	rig.Equal(t, "the next broker's slots", r.Status().Broker.Max, 3)
	n.finish()
	rig.AwaitGone(t, brokers(r)...)
	r.Must("offstage", "stop")
	rig.Equal(t, "whether the settings remain after stop", exists(filepath.Join(r.Home, "settings.json")), false)
}

func TestABrokerThatIsNeededDoesNotExit(t *testing.T) {
	slow(t)
	t.Parallel()
	kept := map[string]*rig.Rig{}
	pids := map[string][]int{}
	for name, script := range map[string]string{
		"was started on purpose":     `offstaged start`,
		"has --idle-exit 0":          `OFFSTAGE_IDLE_EXIT=0 offstage run --no-desktop -- true`,
		"has --http":                 `OFFSTAGE_HTTP=0 offstage run --no-desktop -- true`,
		"gave out its address":       `offstage env`,
		"gave it out, and restarted": `offstage env && offstage restart`,
		"has a detached command":     `offstage run --detach --no-desktop -- sleep 1000`,
	} {
		r := rig.New(t)
		r.Setenv("OFFSTAGE_IDLE_EXIT", "700ms")
		r.Must("sh", "-c", script)
		kept[name], pids[name] = r, []int{r.Status().Broker.PID}
	}
	outlastIdleExit(t)
	for name, r := range kept {
		rig.Equal(t, "the broker that "+name, brokers(r), pids[name])
	}
}

func TestAClientThatArrivesAsTheBrokerExitsIsServed(t *testing.T) {
	slow(t)
	r := newRig(t)
	r.Setenv("OFFSTAGE_IDLE_EXIT", "1ms")
	r.Must("offstage", "run", "--no-desktop", "--", "true")
	// The broker closes its socket first, and exits a tenth of a second later. The pauses spread the clients over that
	// interval.
	for _, pause := range []string{"0", "0.05", "0.1"} {
		r.Must("sh", "-ec", `while [ -S "$0" ]; do sleep 0.01; done; sleep $1; offstage run --no-desktop -- true`, r.Pipe, pause)
	}
}

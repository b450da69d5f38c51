//go:build linux

package upgrade

import (
	"testing"

	"github.com/offstage-dev/offstage/internal/testing/rig"
)

// The release's broker and its desktops' shims would both ignore a resolution.
func TestAResolutionIsNeverIgnored(t *testing.T) {
	m := newMachine(t)
	m.Setenv("OFFSTAGE_MAX", "2")
	const resolution = `144x144 dots per inch`
	old := m.hold(m.oldCLI)
	rig.Match(t, m.Exits(125, "offstage", "run", "--dpi", 144, "--", "true").Stderr, `has no choice of resolution`)
	rig.Match(t, m.Must("offstage", "xvfb-run", "-a", "-s", "-dpi 144", "xdpyinfo"), resolution)

	m.install("offstaged", rig.Program("offstaged"))
	m.Setenv("OFFSTAGE_MAX", "1")
	m.Must("offstage", "restart")
	rig.Equal(t, "the slots, so that the next lease gets the release's desktop", m.Status().Broker.Max, 1)
	old.finish()
	rig.Match(t, m.Must("offstage", "run", "--dpi", 144, "--", "xdpyinfo"), resolution)
	rig.Match(t, m.Log(), `too old to set a resolution`)
}

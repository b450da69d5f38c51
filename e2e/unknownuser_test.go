//go:build linux

package e2e

import (
	"testing"

	"github.com/offstage-dev/offstage/internal/testing/rig"
)

// This is how docker run --user starts a job. Debian's xvfb-run works there.
func TestAUserWithNoPasswdEntryGetsADesktop(t *testing.T) {
	r := newRig(t, "Xvfb", "xdpyinfo", "dbus-daemon")
	stranger := []string{"--map-user=61234", "--map-group=61234"}
	if result := r.Run("unshare", stranger, "true"); result.Code != 0 {
		rig.Lacks(t, "this user may not make namespaces: "+result.Stderr)
	}
	r.Must("unshare", stranger, "offstaged", "start")
	rig.Match(t, r.Must("offstage", "xvfb-run", "-a", "xdpyinfo"), `dimensions: +1280x1024`)
	rig.Equal(t, "the bus", r.Must("offstage", "run", "--", "fixture", "env", "DBUS_SESSION_BUS_ADDRESS"), "disabled:")
}

//go:build linux

package e2e

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/offstage-dev/offstage/internal/testing/rig"
	"github.com/offstage-dev/offstage/protocol"
)

func TestTheStopOpSaysWhatRemainsAndForceClearsIt(t *testing.T) {
	r := start(newRig(t, "Xvfb"))
	grant, _ := r.Lease(protocol.LeaseRequest{})
	stranger, x := r.Window(grant), server(t, r, grant.Env["DISPLAY"])
	rig.Match(t, r.Dial().Askf(`{"op":"stop","force":"yes"}`), `bad-request.*force must be true or false`)
	broker := r.Status().Broker.PID
	rig.Match(t, r.Dial().Askf(`{"op":"stop"}`),
		fmt.Sprintf(`^{"ok":true,"remaining":\["desktop offstage-1 is still running, .* \(pid %d\).*offstage stop --force.*"\]}$`, stranger.PID))
	rig.AwaitGone(t, broker)
	rig.Equal(t, "whether the dirty desktop lives", rig.Alive(x), true)

	// The next broker finds the desktop even without its folder.
	rig.Check(t, os.RemoveAll(filepath.Join(r.Home, "desktops")))
	rig.Equal(t, "the reply", start(r).Dial().Askf(`{"op":"stop","force":true}`), `{"ok":true}`)
	rig.Equal(t, "whether the dirty desktop lives", rig.Alive(x), false)
	rig.Equal(t, "whether its program, which is only disconnected, lives", stranger.Running(), true)
}

func TestStopForceClearsWhatAnEarlierStopLeft(t *testing.T) {
	r := newRig(t, "Xvfb")
	for _, program := range []string{"offstage", "offstaged"} {
		r.Broker("--prefix", "other-") // the broker that stop starts has other settings
		grant, _ := r.Lease(protocol.LeaseRequest{})
		stranger, x := r.Window(grant), server(t, r, grant.Env["DISPLAY"])
		for range 2 {
			rig.Match(t, r.Exits(0, "offstage", "stop").Stderr, fmt.Sprintf(`desktop other-1 is still running.*pid %d`, stranger.PID))
		}
		rig.Equal(t, "what stop --force says", r.Exits(0, program, "stop", "--force").Stderr, "")
		rig.Equal(t, "whether the dirty desktop lives", rig.Alive(x), false)
		rig.Match(t, r.Exits(0, "offstage", "stop").Stderr, `no broker is running`)
	}
}

func TestTheClearOptionLeavesNoDirtyDesktop(t *testing.T) {
	r := newRig(t, "Xvfb")
	r.Broker("--max", 1)
	grant, c := r.Lease(protocol.LeaseRequest{Clear: true})
	r.Window(grant)
	rig.Check(t, c.Release(r.Context(), grant.Lease))

	// This request does not wait, so it would be refused if the desktop were dirty.
	grant = r.API().Take(`{"clear":true}`)
	r.Window(grant)
	x := server(t, r, grant.Env["DISPLAY"])
	r.Must("offstage", "restart")
	rig.Equal(t, "the reply", r.Dial().Askf(`{"op":"stop"}`), `{"ok":true}`)
	rig.Equal(t, "whether the desktop lives", rig.Alive(x), false)
}

func TestUnusedDesktopsStopAtTheIdleTTL(t *testing.T) {
	r := newRig(t, "Xvfb", "xprop")
	r.Broker("--idle-ttl", "500ms", "--spares", 1)
	n := startTenant(t, r)
	rig.Await(t, "the spare to stop", func() bool { return strings.Contains(r.Log(), "desktop offstage-2 is stopped: idle_ttl") })
	r.Must("offstage", "exec", n.lease, "--", "xprop", "-root")
	n.finish()
	rig.Await(t, "all but the broker to end", func() bool { return len(r.Processes()) == 1 })
	r.Must("offstage", "run", "--", "xprop", "-root")
}

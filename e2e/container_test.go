//go:build linux

package e2e

import (
	"os"
	"strings"
	"syscall"
	"testing"

	"github.com/offstage-dev/offstage/internal/testing/rig"
	"github.com/offstage-dev/offstage/protocol"
)

// asPID1 starts a program as the first process of a namespace, and returns its pid as seen from outside.
func asPID1(t *testing.T, r *rig.Rig, args ...string) (container *rig.Process, pid int) {
	t.Helper()
	container = r.Start("unshare", unshare(t, r, "--pid", "--fork", "--mount-proc", "--kill-child"), args)
	var inside []int
	rig.Await(t, "the namespace's first process", func() bool { inside = children(container.PID); return len(inside) == 1 })
	return container, inside[0]
}

func awaitNoZombies(t *testing.T, top int) {
	t.Helper()
	rig.Await(t, "every zombie to be collected", func() bool {
		for next := []int{top}; len(next) > 0; next = append(next[1:], children(next[0])...) {
			if strings.HasPrefix(statusOf(next[0], "State"), "Z") {
				return false
			}
		}
		return true
	})
}

func TestRunAsPID1(t *testing.T) {
	r := newRig(t, "Xvfb", "xdpyinfo")
	container, first := asPID1(t, r, "offstage", "run", "--", "sh", "-c",
		`xdpyinfo >/dev/null || exit; (true &); (setsid true &); echo $DISPLAY; exec sleep 600`)
	lock := "/tmp/.X" + container.Line()[1:] + "-lock"
	ours, err := os.Stat(lock)
	rig.Check(t, err)
	awaitNoZombies(t, first)
	rig.Check(t, syscall.Kill(first, syscall.SIGTERM))
	container.Exits(143)
	// Another test may have taken the display by now, and its lock is a newer file.
	if left, err := os.Stat(lock); err == nil && left.ModTime().Equal(ours.ModTime()) {
		t.Errorf("%s was left behind", lock)
	}
}

func TestRunAsPID1ExitsWithItsCommand(t *testing.T) {
	r := newRig(t, "Xvfb")
	container, _ := asPID1(t, r, "offstage", "run", "--", "sh", "-c", "read line; exit 7")
	rig.Check(t, container.Stdin.Close())
	container.Exits(7)
}

func TestTheBrokerAsPID1(t *testing.T) {
	r := newRig(t, "Xvfb", "xdpyinfo")
	container, first := asPID1(t, r, "offstaged", "--serve", "--max", "1")
	r.AwaitStatus("the broker to serve", func(protocol.Status) bool { return true })
	for _, screen := range []string{"640x480", "800x600"} { // each change of screen ends an X server and a bus
		grant, c := r.Lease(protocol.LeaseRequest{Screen: screen, Wait: true})
		r.Under(grant, "xdpyinfo").Exits(0)
		rig.Check(t, c.Close())
	}
	r.AwaitSlot(1, "free")
	awaitNoZombies(t, first)
	rig.Check(t, syscall.Kill(first, syscall.SIGTERM))
	container.Exits(0)
}

// The folder is read-only under WSLg.
func TestAReadOnlyFolderForXSockets(t *testing.T) {
	r := newRig(t, "Xvfb", "xdpyinfo")
	r.Must("mkdir", "-p", "-m", "1777", "/tmp/.X11-unix")
	r.Must("unshare", unshare(t, r, "--mount"), "sh", "-ec",
		`mount -t tmpfs -o ro tmpfs /tmp/.X11-unix; offstage run -- xdpyinfo; offstage run -- xdpyinfo`)
}

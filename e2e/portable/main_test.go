// Package portable tests the behaviour that is the same on Linux, Windows and macOS. It needs no desktop and no shell.
package portable

import (
	"runtime"
	"testing"

	"github.com/offstage-dev/offstage/internal/testing/rig"
)

func TestMain(m *testing.M) { rig.Main(m) }

// run is the start of an offstage run command line. It takes a desktop if the system has desktops.
var run = func() []string {
	if runtime.GOOS == "darwin" {
		return []string{"run", "--no-desktop"}
	}
	return []string{"run"}
}()

func newRig(t *testing.T) *rig.Rig {
	t.Helper()
	t.Parallel()
	return rig.New(t)
}

// startTree runs a command that has a child, and returns both their pids.
func startTree(r *rig.Rig, flags ...string) (*rig.Process, []int) {
	p := r.Start("offstage", run, flags, "--", "fixture", "tree")
	return p, []int{p.Number(), p.Number()}
}

func wantGone(t *testing.T, pids []int) {
	t.Helper()
	for _, pid := range pids {
		if rig.Alive(pid) {
			t.Fatalf("process %d of %v still runs", pid, pids)
		}
	}
}

//go:build linux && lab

package allocators

import (
	"fmt"
	"os"
	"path/filepath"
	"sync/atomic"
	"testing"

	"github.com/offstage-dev/offstage/protocol"
)

// inLab returns the path of one of the lab's files, and fails the test outside the lab. These tests stop engines and
// delete Pods, so they must never reach any engine but the lab's.
func inLab(t *testing.T, name string) string {
	t.Helper()
	path := filepath.Join(os.Getenv("LAB"), name)
	if _, err := os.Stat(path); err != nil || !filepath.IsAbs(path) {
		t.Fatalf("this needs the %s of scripts/lab.sh; run make test-docker or make test-kubernetes", name)
	}
	return path
}

var names atomic.Int32

// uniqueName returns a name that no other test uses.
func uniqueName() string { return fmt.Sprintf("test-%d-%d", os.Getpid(), names.Add(1)) }

func (w *world) awaitNoLease() {
	w.t.Helper()
	w.AwaitStatus("the leases to end", func(s protocol.Status) bool { return len(s.BrowserLeases) == 0 })
}

func (w *world) awaitNoSurface() {
	w.t.Helper()
	w.AwaitStatus("the surfaces to go", func(s protocol.Status) bool { return len(s.Surfaces) == 0 })
}

// saveLogin stores a login in a profile, and then stops the profile's browser.
func (w *world) saveLogin(profile, user string) {
	w.t.Helper()
	l := w.take(profile)
	w.LogIn(l.Browser.CDPURL, user)
	l.release()
	w.stopIdle()
}

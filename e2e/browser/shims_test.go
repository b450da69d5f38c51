//go:build linux

package browser

import (
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/offstage-dev/offstage/internal/testing/rig"
)

// signalOne signals the rig's one process that matches pattern, and returns its pid.
func (w *world) signalOne(pattern string, signal syscall.Signal) int {
	w.t.Helper()
	pids := w.matching(pattern, "")
	rig.Equal(w.t, "the number of processes like "+pattern, len(pids), 1)
	if signal == syscall.SIGSTOP {
		rig.Freeze(w.t, pids[0])
	} else {
		rig.Check(w.t, syscall.Kill(pids[0], signal))
	}
	return pids[0]
}

func TestAHeldLoginSurvivesFrozenShimsAndDeletedFolders(t *testing.T) {
	w := newWorld(t)
	grant := w.API().Take(`{"browser":{"profile":"p"},"ttl_ms":600000}`)
	w.tabAt(grant.Browser.CDPURL).visit().logIn("ann")
	browser := w.browsers()

	shims := []int{w.signalOne(`__shim browser`, syscall.SIGSTOP), w.signalOne(`__shim desktop`, syscall.SIGSTOP)}
	w.KillBroker()
	for _, dir := range []string{"browser-shims", "browser-desktops"} {
		rig.Check(t, os.RemoveAll(filepath.Join(w.Home, dir)))
	}
	w.Broker("--spares", 0)
	w.take(want{}).release() // another headed browser, which must not take the first one's desktop
	w.awaitSurfaces(1)
	for _, pid := range shims {
		rig.Check(t, syscall.Kill(pid, syscall.SIGCONT))
	}
	rig.Await(t, "both shims to be adopted", func() bool { return strings.Count(w.Log(), "has answered, and is adopted") == 2 })
	rig.Equal(t, "the browser", w.browsers(), browser)
	rig.Equal(t, "the login", w.tabAt(grant.Browser.CDPURL).visit().login(), as("ann"))

	// Shims that never answer must not block a stop.
	rig.Freeze(t, shims...)
	w.KillBroker()
	w.Broker("--spares", 0)
	w.StopBroker()
	rig.Equal(t, "the processes left", w.Processes(), map[int]string{})
}

func TestABrowserWithAFrozenPartIsReplacedAndKeepsItsLogin(t *testing.T) {
	if testing.Short() {
		t.Skip("slow")
	}
	w := newWorld(t)
	h := w.take(want{Profile: "p"})
	h.visit().logIn("ann")
	for _, part := range []string{`^\S*Xvfb `, `__shim browser`} {
		pid := w.signalOne(part, syscall.SIGSTOP)
		h.release()
		h = w.take(want{Profile: "p"})
		rig.Equal(t, "whether the frozen "+part+" lives", rig.Alive(pid), false)
		rig.Equal(t, "the login", h.visit().login(), as("ann"))
	}
}

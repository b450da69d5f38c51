//go:build linux

package upgrade

import (
	"strings"
	"syscall"
	"testing"

	"github.com/offstage-dev/offstage/internal/testing/rig"
)

func TestTheNewBrokerAdoptsReleasedShimsThatAreFrozen(t *testing.T) {
	m := newMachine(t)
	h := m.hold(m.oldCLI, "--profile", "work", "--headless", "--wm")
	m.LogIn(h.cdpURL, "ada")
	running, shims := m.pids(parts), m.pids(`__shim (desktop|browser)`)
	rig.Equal(t, "the number of shims", len(shims), 2)

	rig.Freeze(t, shims...)
	m.install("offstaged", rig.Program("offstaged"))
	m.KillBroker()
	m.AwaitLeases(1)
	m.brokerIs(rig.Program("offstaged"))
	for _, pid := range shims {
		rig.Check(t, syscall.Kill(pid, syscall.SIGCONT))
	}
	rig.Await(t, "both shims to be adopted", func() bool { return strings.Count(m.Log(), "has answered, and is adopted") == 2 })
	rig.Equal(t, "the login", m.User(h.cdpURL), "ada")
	rig.Equal(t, "the X server and shims", m.pids(parts), running)
	h.finish()
}

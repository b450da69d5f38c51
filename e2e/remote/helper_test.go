//go:build linux

package remote

import (
	"fmt"
	"os"
	"strings"
	"syscall"
	"testing"

	"github.com/offstage-dev/offstage/internal/testing/rig"
)

// shim returns the pid of the user's one shim with a role.
func (p pair) shim(t *testing.T, role string) int {
	t.Helper()
	for pid, command := range p.user.Processes() {
		if strings.Contains(command, "__shim "+role+" ") {
			return pid
		}
	}
	t.Fatalf("no %s shim is running", role)
	return 0
}

func TestTheCommandEndsWhenItsLeaseCannotBeRenewedLocally(t *testing.T) {
	p := newPair(t)
	for signal, c := range map[syscall.Signal]struct{ ttl, cause string }{
		syscall.SIGKILL: {"1h", "was killed"},
		syscall.SIGSTOP: {"4s", "stopped answering"},
	} {
		run := p.run("--ttl", c.ttl, "--profile", "work")
		command, _, _, dir := run.Number(), run.Line(), run.Line(), run.Line()
		helper := p.shim(t, "remote")
		rig.Check(t, syscall.Kill(helper, signal))
		rig.Match(t, run.Exits(125).Stderr, "could not be kept.*"+c.cause)
		rig.AwaitGone(t, command, helper)
		p.awaitLeases(0)
		_, err := os.Stat(dir)
		rig.Equal(t, "the lease's folder has gone", os.IsNotExist(err), true)
	}

	// The helper stands in for the broker when run and its shim are killed together.
	run := p.user.Start("offstage", "run", "--url", p.api.URL, "--headless", "--profile", "work", "--", "sh", "-c", "fixture sleep & wait")
	job, shim := run.Number(), p.shim(t, "run")
	rig.Freeze(t, run.PID)
	rig.Kill(shim)
	run.Kill()
	p.awaitLeases(0)
	rig.Equal(t, "whether the job is left", rig.Alive(job), false)
}

func TestAQueuedRunWhoseHelperFreezesFailsAndLeavesTheQueue(t *testing.T) {
	if testing.Short() {
		t.Skip("slow")
	}
	p := newPair(t)
	p.api.Take(`{"browser": {"headless": true, "profile": "work"}, "ttl_ms": 600000}`)
	run := p.run("--profile", "work")
	p.server.AwaitWaiters(1)
	helper := p.shim(t, "remote")
	rig.Freeze(t, helper)
	rig.Match(t, run.Exits(125).Stderr, fmt.Sprintf(`the local offstaged \(pid %d\) .* is suspended`, helper))
	rig.AwaitGone(t, helper)
	p.server.AwaitWaiters(0)
}

//go:build linux

package e2e

import (
	"fmt"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/offstage-dev/offstage/internal/testing/rig"
	"github.com/offstage-dev/offstage/protocol"
)

func TestADamagedDatabaseIsSetAsideAndNothingIsLentTwice(t *testing.T) {
	t.Parallel()
	for name, script := range map[string]string{
		"garbage":             `yes | head -c 9000 > state.db`,
		"empty":               `: > state.db`,
		"bad log":             `yes | head -c 9000 > state.db-wal`,
		"folder":              `rm state.db && mkdir -p state.db/inside`,
		"backup lost as well": `for file in state.db* backup.jsonl; do yes | head -c 9000 > $file; done`,
	} {
		t.Run(name, func(t *testing.T) {
			r := newRig(t, "Xvfb", "xdpyinfo")
			r.Broker("--spares", 0)
			attached := startTenant(t, r, "--port", "PORT")
			r.Must("offstage", "run", "--detach", "--no-desktop", "--port", "PORT", "--", "sh", "-c", "touch began; exec sleep 1000")
			rig.Await(t, "the detached command", func() bool { return exists(filepath.Join(r.Dir, "began")) })
			before := r.AwaitLeases(2)
			rig.Freeze(t, attached.PID) // otherwise it would restart the broker at once
			r.KillBroker()
			r.Must("sh", "-c", `cd "$OFFSTAGE_HOME" && `+script)
			rig.Match(t, r.Exits(1, "offstage", "doctor").Stdout, `PROBLEM +database .*state.db is damaged.*offstage restart`)

			next := startTenant(t, r, "--no-desktop", "--port", "PORT")
			attached.Signal(syscall.SIGCONT)
			aside := rig.Match(t, next.Stderr(), `warning: the database was damaged.* delete (\S+)`)[1]
			for _, l := range before {
				if next.slot == l.Slot || next.env["PORT"] == fmt.Sprint(l.Ports[0]) || next.lease <= l.Lease {
					t.Errorf("the new lease has %v, while a live command has %+v", next.env, l)
				}
			}
			r.Must("offstage", "exec", attached.lease, "--", "xdpyinfo")
			for _, said := range []string{r.Log(), r.Must("offstage", "ps"), r.Run("offstage", "doctor").Stdout} {
				rig.Match(t, said, `the database was damaged`)
			}
			r.Must("rm", "-r", aside)
			rig.Equal(t, "the problems", r.Status().Broker.Problems, nil)
			rig.Match(t, r.Run("offstage", "doctor").Stdout, `ok +database`)
			attached.finish()
			next.finish()
			r.AwaitLeases(1)
			for _, pid := range matching(r, `^sleep 1000`) {
				rig.Kill(pid)
			}
			r.AwaitLeases(0)
		})
	}
}

func TestCommandsKeepTheirLeasesWhenTheStateIsDeletedUnderAKilledBroker(t *testing.T) {
	r := newRig(t, "Xvfb", "xdpyinfo")
	r.Broker("--spares", 0)
	attached := startTenant(t, r, "--port", "PORT")
	r.Must("offstage", "run", "--detach", "--no-desktop", "--port", "PORT", "--", "sh", "-c", "touch began; exec sleep 1000")
	rig.Await(t, "the detached command", func() bool { return exists(filepath.Join(r.Dir, "began")) })
	r.Must("offstage", "run", "--keep-daemons", "--no-desktop", "--", "sh", "-c", "sleep 2000 >/dev/null 2>&1 &")
	before := r.AwaitLeases(2)
	rig.Freeze(t, attached.PID) // otherwise it would restart the broker at once
	r.KillBroker()
	r.Must("sh", "-c", `rm -r "$OFFSTAGE_HOME"`)

	next := startTenant(t, r, "--port", "PORT")
	attached.Signal(syscall.SIGCONT)
	for _, l := range before {
		if next.slot == l.Slot || next.env["PORT"] == fmt.Sprint(l.Ports[0]) || next.lease <= l.Lease {
			t.Errorf("the new lease has %v, while a live command has %+v", next.env, l)
		}
	}
	r.Must("offstage", "exec", attached.lease, "--", "xdpyinfo")
	attached.finish()
	next.finish()
	r.AwaitLeases(1)
	r.Must("offstage", "stop")
	rig.Equal(t, "the detached commands after stop", len(matching(r, `^sleep 1000`)), 0)
	daemons := matching(r, `^sleep 2000`)
	rig.Equal(t, "the kept daemons after stop", len(daemons), 1)
	rig.Kill(daemons[0])
}

func TestStraysAreEndedWhenTheDatabaseIsDeletedToo(t *testing.T) {
	r := newRig(t)
	r.Broker()
	run := r.Start("offstage", "run", "--no-desktop", "--", "sh", "-c", "sleep 1000 & echo $PPID; echo $!; wait")
	shim, stray := run.Number(), run.Number()
	rig.Freeze(t, run.PID)
	r.KillBroker()
	rig.Kill(shim)
	run.Signal(syscall.SIGKILL)
	rig.AwaitGone(t, shim, run.PID)
	r.Must("sh", "-c", `rm "$OFFSTAGE_HOME"/state.db*`)
	r.Broker()
	r.AwaitLeases(0)
	rig.Equal(t, "whether the stray lives", rig.Alive(stray), false)
}

func TestADamagedDatabaseCostsNoLogin(t *testing.T) {
	slow(t)
	r := newRig(t, "chromium", "node")
	r.Broker("--browser-arg", "--disable-background-networking", "--spares", 0)
	request := protocol.LeaseRequest{Browser: &protocol.BrowserRequest{Profile: "work", Headless: true}}
	for _, files := range []string{"state.db", "state.db backup.jsonl"} {
		grant, _ := r.Lease(request)
		user := fmt.Sprint("user", len(files))
		r.LogIn(grant.Browser.CDPURL, user)
		r.KillBroker()
		r.Must("sh", "-c", `cd "$OFFSTAGE_HOME" && for file in `+files+`; do echo garbage > $file; done`)
		rig.Match(t, r.Must("offstage", "profile", "ls"), `work`)
		if strings.Contains(files, "backup") {
			r.AwaitStatus("the orphan to be closed", func(s protocol.Status) bool { return len(s.Surfaces) == 0 && strings.Contains(r.Log(), "reconcile") })
		}
		grant, c := r.Lease(request)
		rig.Equal(t, "the login after damage to "+files, r.User(grant.Browser.CDPURL), user)
		rig.Check(t, c.Release(r.Context(), grant.Lease))
	}
}

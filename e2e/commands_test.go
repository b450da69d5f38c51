//go:build linux

package e2e

import (
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"syscall"
	"testing"

	"github.com/offstage-dev/offstage/internal/testing/rig"
	"github.com/offstage-dev/offstage/protocol"
)

func TestDetach(t *testing.T) {
	r := newRig(t)
	r.Write("daemon", `#!/bin/sh
		echo out; echo err >&2; cat
		setsid sh -c 'echo $$ >pid.new; mv pid.new pid; exec sleep 600' &
		echo $$ >parent`)
	// The command substitution ends only when every process has closed the caller's pipe.
	shell := startGroup(r, "sh", "-c", `lease=$(offstage run --no-desktop --detach -- ./daemon 2>&1 5>&1); echo $lease; kill -KILL 0`)
	rig.Equal(t, "the output", shell.Wait().Stdout, "1\n")
	rig.Await(t, "the daemon", func() bool { return r.Read("pid") != "" && r.Read("parent") != "" })
	rig.AwaitGone(t, number(t, r.Read("parent")))

	r.Must("offstage", "exec", 1, "--", "kill", "-0", number(t, r.Read("pid")))
	log := r.AwaitLeases(1)[0].Log
	rig.Match(t, r.Must("offstage", "ps"), regexp.QuoteMeta(log))
	rig.Kill(number(t, r.Read("pid")))
	r.AwaitLeases(0)
	rig.Equal(t, "the log, which outlasts the lease", r.Read(log), "out\nerr\n")
}

func TestADetachedRunEndsAtItsTimeout(t *testing.T) {
	r := newRig(t)
	r.Must("offstage", "run", "--no-desktop", "--detach", "--timeout", "100ms", "--", "sh", "-c", "setsid sleep 600 &")
	r.AwaitLeases(0)
	rig.Equal(t, "what is left", matching(r, `^sleep`), nil)
}

func TestADetachedTreeEndsIfItsShimIsKilled(t *testing.T) {
	r := newRig(t)
	r.Must("offstage", "run", "--no-desktop", "--detach", "--", "sh", "-c", "setsid sleep 600 & exec sleep 600")
	rig.Await(t, "both commands", func() bool { return len(matching(r, `^sleep`)) == 2 })
	commands := matching(r, `^sleep`)
	rig.Kill(matching(r, `__shim run`)[0])
	r.AwaitLeases(0)
	rig.AwaitGone(t, commands...)
}

func TestExecHasTheLeasesVariables(t *testing.T) {
	r := newRig(t, "Xvfb")
	n := startTenant(t, r, "--port", "PORT")
	for name, want := range n.env {
		rig.Equal(t, name, r.Must("offstage", "exec", n.lease, "--", "fixture", "env", name), want)
	}
	r.Exits(9, "offstage", "exec", n.lease, "--", "fixture", "exit", 9)
	r.Exits(127, "offstage", "exec", n.lease, "--", "no-such-command")
	n.finish()
	rig.Match(t, r.Exits(125, "offstage", "exec", n.lease, "--", "true").Stderr, `lease 1 has ended`)
}

func TestExecKeepsTheLeaseThatItUsesAndEndsWithIt(t *testing.T) {
	r := newRig(t)
	n := startTenant(t, r, "--no-desktop")
	visitor := r.Start("offstage", "exec", n.lease, "--", "fixture", "sleep")
	command := visitor.Number()
	n.finish()
	rig.Equal(t, "the leases", len(r.Status().Leases), 1)
	r.Must("offstage", "end", n.lease)
	rig.Equal(t, "whether the command runs", rig.Alive(command), false)
	visitor.Exits(125)
}

func TestEndKillsNoProcessThatOffstageDidNotStart(t *testing.T) {
	r := start(newRig(t))
	stranger := r.Start("fixture", "linger")
	grant, c := r.Lease(protocol.LeaseRequest{Desktop: new(false)})
	rig.Check(t, c.Hold(r.Context(), protocol.HoldRequest{Lease: grant.Lease, PID: stranger.PID, Shim: true}))
	r.Must("offstage", "end", grant.Lease)
	rig.Equal(t, "the leases", len(r.Status().Leases), 0)
	rig.Check(t, stranger.Stdin.Close())
	stranger.Exits(0)
}

func TestPs(t *testing.T) {
	r := newRig(t, "Xvfb")
	r.Must("offstage", "ps")
	n := startTenant(t, r, "--port", "PORT", "--tag", "mine\x1b[2J\nyours")
	startTenant(t, r, "--no-desktop")

	table := r.Must("offstage", "ps")
	row := rig.Match(t, table, `(?m)^1 .*$`)[0]
	for _, want := range []string{n.env["DISPLAY"], n.env["PORT"], `mine\x1b[2J\nyours`} {
		rig.Match(t, row, regexp.QuoteMeta(want))
	}
	rig.Match(t, table, `(?m)^2 .*fixture linger`) // a lease that has no tag shows its command

	printed, asked := rig.Decode[protocol.Status](t, r.Must("offstage", "ps", "--json")), r.Status()
	printed.Connections, asked.Connections = nil, nil
	printed.Broker.Now, printed.Broker.NowAt = asked.Broker.Now, asked.Broker.NowAt
	rig.Equal(t, "ps --json", printed, asked)
}

func TestEvents(t *testing.T) {
	r := newRig(t)
	r.Broker("--max", 1)
	events := r.Start("offstage", "events")
	rig.Await(t, "events to be watching", func() bool {
		r.Must("offstage", "run", "--no-desktop", "--", "true")
		return events.Stdout() != ""
	})
	first := startTenant(t, r, "--no-desktop", "--tag", "first\x1b")
	second := queueTenant(r, "--no-desktop", "--tag", "second")
	r.AwaitWaiters(1)
	r.Must("offstage", "end", first.lease)
	awaitTenant(t, second)
	events.AwaitStdout(fmt.Sprintf(`(?s)lease %d \(first\\x1b\).*second.*waiting for a slot.*lease %[1]d [^\n]*ended.*lease \d+ \(second\)`, first.lease))
	r.Must("offstage", "stop")
	rig.Match(t, events.Exits(0).Stdout, `stopping`)
}

func TestStopEndsEverythingThatOffstageStarted(t *testing.T) {
	r := newRig(t, "Xvfb", "openbox")
	r.Broker("--max", 2)
	n := startTenant(t, r, "--wm")
	r.Must("offstage", "run", "--detach", "--", "fixture", "sleep")
	waiter := queueTenant(r)
	r.AwaitWaiters(1)
	pid := server(t, r, n.env["DISPLAY"])

	r.Must("offstage", "stop")
	rig.Equal(t, "what is left when stop returns", matching(r, `^\S*(fixture|Xvfb|openbox|dbus-daemon) `), nil)
	rig.Match(t, n.Exits(125).Stderr, `stopped`)
	rig.Match(t, waiter.Exits(125).Stderr, `stop`)
	rig.Await(t, "every process to go, and no run to bring the broker back", func() bool { return len(r.Processes()) == 0 })
	if lock := "/tmp/.X" + n.env["DISPLAY"][1:] + "-lock"; strings.TrimSpace(r.Read(lock)) == fmt.Sprint(pid) {
		t.Errorf("%s was left behind", lock)
	}
	rig.Equal(t, "whether the socket and the lease's folder are left", []bool{exists(r.Pipe), exists(n.env["OFFSTAGE_DIR"])}, []bool{false, false})
}

func TestAStoppedRunIsEndedToo(t *testing.T) {
	r := newRig(t)
	run := startGroup(r, "offstage", "run", "--no-desktop", "--", "fixture", "sleep")
	command := run.Number()
	rig.Check(t, syscall.Kill(-run.PID, syscall.SIGSTOP))
	r.Must("offstage", "end", 1)
	rig.Equal(t, "whether the command runs", rig.Alive(command), false)
	rig.Check(t, syscall.Kill(-run.PID, syscall.SIGCONT))
	run.Exits(125)
}

func TestAStrangersDesktopOutlivesAStopUntilItIsEmpty(t *testing.T) {
	r := start(newRig(t, "Xvfb", "xprop"))
	grant, _ := r.Lease(protocol.LeaseRequest{})
	stranger := r.Window(grant)
	r.StopBroker()
	r.Under(grant, "xprop", "-root").Exits(0)
	stranger.Kill()
	rig.Await(t, "the desktop to end", func() bool { return len(r.Processes()) == 0 })
}

func TestDoctor(t *testing.T) {
	r := newRig(t, "Xvfb", "dbus-daemon", "openbox")
	rig.Match(t, r.Must("offstage", "doctor"), `Xvfb`)

	r.Setenv("PATH", filepath.Dir(rig.Program("offstage"))+":"+r.Dir)
	r.Broker() // a broker that is started explicitly keeps this PATH
	said := r.Exits(1, "offstage", "doctor").Stdout
	for program, pkg := range map[string]string{"Xvfb": "xvfb", "dbus-daemon": "dbus", "openbox": "openbox"} {
		rig.Match(t, said, program+`(?s:.*)apt-get install .*`+pkg)
	}

	rig.Check(t, os.Symlink(rig.Need(t, "Xvfb"), filepath.Join(r.Dir, "Xvfb")))
	configure(r, "max = 0")
	rig.Match(t, r.Exits(1, "offstage", "doctor").Stdout, `config.toml, line 1`)
}

//go:build linux

package e2e

import (
	"slices"
	"testing"

	"github.com/offstage-dev/offstage/internal/testing/rig"
	"github.com/offstage-dev/offstage/protocol"
)

func TestRunFromAnotherPIDNamespace(t *testing.T) {
	r := newRig(t, "bash")
	r.Broker()
	sandbox := unshare(t, r, "--pid", "--fork", "--mount-proc", "--kill-child")
	r.Must("unshare", sandbox, "bash", "-c", "offstage run --no-desktop -- true && :")
	rig.Equal(t, "the leases after the run", len(r.Status().Leases), 0)

	// The two sandboxes have the same pids inside.
	var runs []*rig.Process
	for range 2 {
		run := r.Start("unshare", sandbox, "bash", "-c", "offstage run --no-desktop -- fixture linger; echo $?")
		run.Line()
		runs = append(runs, run)
	}
	leases := r.Status().Leases
	rig.Equal(t, "the holders", slices.Sorted(slices.Values(slices.Concat(leases[0].Holds, leases[1].Holds))), matching(r, `__shim run `))
	r.Must("offstage", "end", leases[1].Lease)
	rig.Equal(t, "the status of the run that was ended", runs[1].Line(), "125")
	rig.Equal(t, "whether the other runs", runs[0].Running(), true)

	rig.Match(t, r.Exits(125, "unshare", unshare(t, r, "--pid", "--fork"), "bash", "-c", "offstage run --no-desktop -- true; exit $?").Stderr, "--mount-proc")
	broker := r.Status().Broker.PID
	r.Must("unshare", sandbox, "bash", "-c", "offstage stop && :")
	rig.Equal(t, "the status of the run that was stopped", runs[0].Line(), "125")
	rig.AwaitGone(t, broker)
}

func TestAClientInAnotherPIDNamespaceHoldsItsOwnChild(t *testing.T) {
	r := newRig(t, "node")
	r.Broker()
	client := r.Start("unshare", unshare(t, r, "--pid", "--fork", "--mount-proc", "--kill-child"), "node", "-e", `
		const child = require("child_process").spawn("sleep", ["600"]);
		const pipe = require("net").connect(process.argv[1]);
		for (const request of [{ op: "lease", desktop: false }, { op: "hold", lease: 1, pid: child.pid }, { op: "hold", lease: 1, pid: process.argv[2] * 1 }])
			pipe.write(JSON.stringify(request) + "\n");
		pipe.pipe(process.stdout);`, r.Pipe, r.Status().Broker.PID)
	client.AwaitStdout(string(protocol.NoProcess)) // the broker's pid does not exist inside the sandbox
	rig.Equal(t, "the holders", r.Status().Leases[0].Holds, matching(r, `^sleep 600`))
}

func TestABrokerInASandboxRefusesToHoldWhatItCannotSee(t *testing.T) {
	r := newRig(t)
	asPID1(t, r, "offstaged", "--serve")
	r.AwaitStatus("the broker to serve", func(protocol.Status) bool { return true })
	rig.Match(t, r.Exits(125, "offstage", "run", "--no-desktop", "--", "true").Stderr, "pid namespace")
}

func TestRunFromAnotherNetworkAndAPrivateTmp(t *testing.T) {
	r := newRig(t, "bwrap", "Xvfb", "xdpyinfo", "dbus-send")
	r.Broker()
	unshare(t, r, "--net")
	sandbox := []string{"--unshare-all", "--die-with-parent", "--bind", "/", "/", "--dev", "/dev", "--proc", "/proc"}
	r.Must("bwrap", sandbox, "offstage", "run", "--", "sh", "-ec",
		"xdpyinfo; dbus-send --session --print-reply --dest=org.freedesktop.DBus / org.freedesktop.DBus.GetId")
	for _, flag := range []string{"--port=PORT", "--browser"} {
		rig.Match(t, r.Exits(125, "bwrap", sandbox, "offstage", "run", flag, "--", "true").Stderr, "another network namespace")
	}

	program := rig.Program("offstage")
	sandbox = append(sandbox, "--tmpfs", "/tmp", "--bind", r.Home, r.Home, "--bind", program, program, "--chdir", "/", program, "run")
	r.Must("bwrap", sandbox, "--no-desktop", "--", "true")
	rig.Match(t, r.Exits(125, "bwrap", sandbox, "--", "true").Stderr, "private /tmp")
	r.AwaitLeases(0)
}

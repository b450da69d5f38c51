//go:build linux

package e2e

import (
	"fmt"
	"strings"
	"syscall"
	"testing"

	"github.com/offstage-dev/offstage/internal/testing/rig"
)

// leaveAChild begins a script that prints the pid of a child, which outlives it.
const leaveAChild = "sleep 999 & echo $!; "

func TestWhatEndsAHold(t *testing.T) {
	r := newRig(t)
	r.Broker()
	for _, c := range []struct {
		name, failure string
		end           func(run *rig.Process, lease string)
		status        int
	}{
		{"Ctrl-C", "exit 3", func(run *rig.Process, _ string) { rig.Check(t, syscall.Kill(-run.PID, syscall.SIGINT)) }, 3},
		{"SIGTERM", "kill -KILL $$", func(run *rig.Process, _ string) { run.Signal(syscall.SIGTERM) }, 137},
		{"SIGKILL", "exit 1", func(run *rig.Process, _ string) { run.Kill() }, -1},
		{"end, after a crash of the broker", "exit 5", func(run *rig.Process, lease string) {
			r.KillBroker()
			rig.Await(t, "run to reach the next broker", func() bool { return strings.Count(r.Log(), "is serving") == 2 })
			rig.Equal(t, "whether the hold goes on", run.Running(), true)
			r.Must("offstage", "end", lease)
		}, 5},
	} {
		run := startGroup(r, "offstage", "run", "--no-desktop", "--hold-on-failure", "1h", "--", "sh", "-c", leaveAChild+c.failure)
		child, lease := run.Number(), run.AwaitStderr(`lease (\d+) is held for 1h0m0s`)[1]
		rig.Equal(t, "whether the child is alive before "+c.name, rig.Alive(child), true)
		c.end(run, lease)
		run.Exits(c.status)
		rig.AwaitGone(t, child)
		r.AwaitLeases(0)
	}

	// A command that is held for its timeout may still exit, and that does not end the hold.
	late := r.Start("offstage", "run", "--no-desktop", "--timeout", "1ms", "--hold-on-failure", "1h", "--", "sh", "-c", leaveAChild+"echo $$; cat")
	child, command := late.Number(), late.Number()
	late.AwaitStderr("is held")
	rig.Check(t, late.Stdin.Close())
	rig.AwaitGone(t, command)
	r.AwaitLeases(1)
	rig.Equal(t, "whether the late command's child is alive", rig.Alive(child), true)
	late.Signal(syscall.SIGINT)
	late.Exits(124)

	kept := r.Exits(3, "offstage", "run", "--no-desktop", "--keep-daemons", "--hold-on-failure", "1ms", "--", "sh", "-c", leaveAChild+"exit 3")
	child = number(t, strings.TrimSpace(kept.Stdout))
	rig.Equal(t, "whether --keep-daemons keeps the child after the hold", rig.Alive(child), true)
	rig.Kill(child)
}

func TestWhatIsNoFailureToHoldFor(t *testing.T) {
	r := newRig(t)
	r.Broker()
	hold := []string{"run", "--no-desktop", "--hold-on-failure", "1h"}
	// A test runner catches these signals, and exits as if a test had failed.
	for sig, target := range map[syscall.Signal]int{syscall.SIGINT: -1, syscall.SIGTERM: 1} {
		run := startGroup(r, "offstage", hold, "--", "sh", "-c", "trap 'exit 2' INT TERM; "+leaveAChild+"wait")
		run.Line()
		rig.Check(t, syscall.Kill(target*run.PID, sig))
		rig.Equal(t, fmt.Sprint("what run says after ", sig), run.Exits(2).Stderr, "")
	}
	r.Exits(130, "offstage", hold, "--", "fixture", "exit", 130)
	r.Exits(126, "offstage", hold, "--", r.Write("broken", "\x00"))

	lease := r.Must("offstage", hold, "--detach", "--", "sleep", 999)
	r.Must("offstage", "end", lease)
	rig.Equal(t, "the log of a command that was ended", r.Must("offstage", "logs", lease), "")

	lease = r.Must("offstage", "run", "--no-desktop", "--detach", "--timeout", "1ms", "--hold-on-failure", "1ms", "--", "sleep", 999)
	rig.Match(t, r.Must("offstage", "logs", "-f", lease), `^offstage: the command is still running .* is held .*\n.*\noffstage: the command was ended after 1ms`)
	rig.Match(t, r.Exits(125, "offstage", "run", "--hold-on-failure", "-1s", "--", "true").Stderr, "--hold-on-failure must be from 0 to 168h")
}

func TestAHoldOnATerminal(t *testing.T) {
	term := openTerminal(t)
	term.press("offstage run --no-desktop --hold-on-failure 1h -- false\n")
	term.expect(`open it at`)
	term.press(ctrlZ)
	term.expect(`(?s)Stopped.*prompt> `)
	term.press("fg\n")
	rig.Await(t, "the job to go on", func() bool { job := term.foreground(); return job != term.shell.PID && !stopped(job) })
	term.press(ctrlC)
	term.expectStatus(1)

	// This Ctrl-C kills the command too, which has still timed out.
	term.press("offstage run --no-desktop --timeout 1ms --hold-on-failure 1h -- fixture sleep >out\n")
	term.expect(`open it at`)
	rig.Await(t, "the command to start", func() bool { return term.r.Read("out") != "" })
	term.press(ctrlC)
	term.expectStatus(124)
}

func TestWatchOpensTheViewerOutsideTheLease(t *testing.T) {
	r := newRig(t, "Xvfb")
	r.Broker("--spares", 0)
	rig.Match(t, r.Exits(125, "offstage", "run", "--watch", "--no-desktop", "--", "true").Stderr, "--watch needs a desktop or a browser")
	const printed = `^offstage: watch lease \d+ at http://\S+/#key=lease\d+\.\w+\n`
	rig.Match(t, r.Exits(0, "offstage", "run", "--watch", "--", "true").Stderr, printed+`offstage: open that link yourself: cannot open a browser: neither DISPLAY`)

	// Like xdg-open, this opener leaves a browser behind and exits.
	r.Setenv("BROWSER", r.Write("opener", "#!/bin/sh\nsleep 999 &\necho \"$! $DISPLAY $DBUS_SESSION_BUS_ADDRESS $1\" >>opened\n"))
	r.Setenv("DISPLAY", "the-users-display")
	r.Setenv("DBUS_SESSION_BUS_ADDRESS", "the-users-bus")
	run := r.Start("offstage", "run", "--watch", "--", "sh", "-c", "offstage run --watch -- true; echo $PPID; exec sleep 999")
	shim := run.Number()
	rig.Match(t, run.Stderr(), printed+`offstage: watch .*\n.*inside another lease`)
	rig.Await(t, "the opener", func() bool { return r.Read("opened") != "" })
	browser := number(t, rig.Match(t, r.Read("opened"), `^(\d+) the-users-display the-users-bus http://\S+/#pass=lease\d+\.[\w.]+\n$`)[1])
	defer rig.Kill(browser)
	rig.Kill(shim) // run then ends every process that it has adopted
	run.Exits(125)
	r.AwaitLeases(0)
	rig.Equal(t, "whether the user's browser is alive", rig.Alive(browser), true)
}

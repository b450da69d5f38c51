//go:build linux

package e2e

import (
	"syscall"
	"testing"

	"github.com/offstage-dev/offstage/internal/testing/rig"
)

// startTmux is a script that starts a tmux server and prints its pid.
const startTmux = `tmux -S tmux.sock -f /dev/null new-session -d -P -F '#{pid}' 'sleep 1000'; `

// expectTmux checks that the server from startTmux still answers, and ends it.
func expectTmux(t *testing.T, r *rig.Rig, pid int) {
	t.Helper()
	r.AwaitLeases(0)
	r.Must("tmux", "-S", "tmux.sock", "kill-server")
	rig.AwaitGone(t, pid)
}

func TestDaemonsEndUnlessTheyAreKept(t *testing.T) {
	r := newRig(t, "Xvfb", "tmux")
	tmuxUnder := func(args ...any) int { return number(t, r.Must("offstage", append(args, "sh", "-c", startTmux)...)) }
	rig.Equal(t, "whether tmux survives by default", rig.Alive(tmuxUnder("xvfb-run", "-a")), false)
	expectTmux(t, r, tmuxUnder("run", "--keep-daemons", "--"))
	expectTmux(t, r, tmuxUnder("run", "--no-desktop", "--keep-daemons", "--", "offstage", "xvfb-run", "-a"))
	rig.Equal(t, "whether tmux survives an outer run that keeps nothing",
		rig.Alive(tmuxUnder("run", "--no-desktop", "--", "offstage", "run", "--no-desktop", "--keep-daemons", "--")), false)

	r.Setenv("OFFSTAGE_KEEP_DAEMONS", "1")
	expectTmux(t, r, tmuxUnder("run", "--"))
	expectTmux(t, r, tmuxUnder("xvfb-run", "-n", ownNumber(r)))
	rig.Equal(t, "the command's own X servers", matching(r, `Xvfb .*-auth /tmp/offstage-display-`), nil)
	rig.Equal(t, "whether the flag beats the variable", rig.Alive(tmuxUnder("run", "--keep-daemons=false", "--")), false)

	r.Setenv("OFFSTAGE_KEEP_DAEMONS", "sure")
	rig.Match(t, r.Exits(125, "offstage", "run", "--", "true").Stderr, `OFFSTAGE_KEEP_DAEMONS is "sure"; it must be 1 or 0`)
	r.Exits(1, "offstage", "xvfb-run", "true")
}

func TestACommandThatIsCutShortKeepsOnlyItsDaemons(t *testing.T) {
	r := newRig(t, "tmux", "setsid")
	// The first job has lost its parent, and the second has a session of its own, as Playwright's browser does.
	script := startTmux + `echo $OFFSTAGE_LEASE; (fixture sleep &); setsid fixture sleep & wait`
	for how, end := range map[string]func(run *rig.Process, lease string){
		"KILL": func(run *rig.Process, _ string) { run.Kill() },
		"end":  func(run *rig.Process, lease string) { r.Must("offstage", "end", lease); run.Exits(125) },
	} {
		t.Log(how)
		run := r.Start("offstage", "run", "--no-desktop", "--keep-daemons", "--", "sh", "-c", script)
		tmux, lease, first, second := run.Number(), run.Line(), run.Number(), run.Number()
		end(run, lease)
		rig.AwaitGone(t, first, second)
		expectTmux(t, r, tmux)
	}

	run := r.Start("offstage", "run", "--no-desktop", "--keep-daemons", "--", "sh", "-c", startTmux+"fixture sleep & wait")
	tmux, job := run.Number(), run.Number()
	run.Signal(syscall.SIGTERM)
	run.Exits(143)
	rig.AwaitGone(t, job)
	expectTmux(t, r, tmux)
}

func TestADetachedLeaseEndsWhenOnlyDaemonsAreLeft(t *testing.T) {
	r := newRig(t, "tmux")
	r.Must("offstage", "run", "--no-desktop", "--detach", "--keep-daemons", "--", "sh", "-c", "exec >pids; "+startTmux+"fixture sleep &")
	rig.Await(t, "the job to start", func() bool { return len(matching(r, `^fixture sleep`)) == 1 && len(matching(r, `^sh -c exec`)) == 0 })
	rig.Equal(t, "the leases while a job is left", len(r.Status().Leases), 1)
	rig.Kill(matching(r, `^fixture sleep`)[0])
	expectTmux(t, r, number(t, rig.Match(t, r.Read("pids"), `^\d+`)[0]))
}

func TestAKeptProgramLosesItsWindows(t *testing.T) {
	r := newRig(t, "Xvfb", "xterm", "xwininfo")
	r.Broker("--max", 1)
	xterm := number(t, r.Must("offstage", "run", "--keep-daemons", "--", "sh", "-c",
		`xterm -T kept -e sleep 1000 & until xwininfo -name kept >/dev/null 2>&1; do sleep 0.05; done; echo $!`))
	rig.AwaitGone(t, xterm)
	r.Must("offstage", "run", "--no-wait", "--", "true")
}

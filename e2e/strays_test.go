//go:build linux

package e2e

import (
	"fmt"
	"os"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/offstage-dev/offstage/internal/testing/rig"
)

// strays starts a job, a daemon, a daemon's child with no variables that ignores TERM, and a stopped daemon.
// Each adds its pid to a file, as the command does.
const strays = `#!/bin/sh
export member='echo $$ >>pids; exec sleep 600'
sh -c "$member" &
(setsid sh -c "$member" &)
setsid sh -c 'env -i sh -c "trap \"\" TERM; $member" & wait' &
setsid sh -c 'echo $$ >>pids; kill -STOP $$' &
eval "$member"
`

func awaitPIDs(t *testing.T, r *rig.Rig, n int) (pids []int) {
	t.Helper()
	rig.Await(t, "the command's processes to start", func() bool { return strings.Count(r.Read("pids"), "\n") == n })
	for line := range strings.Lines(r.Read("pids")) {
		pids = append(pids, number(t, line))
	}
	return pids
}

// killTogether stops each process before it kills any, so that none can react to the end of another.
func killTogether(t *testing.T, pids ...int) {
	t.Helper()
	rig.Freeze(t, pids...)
	for _, pid := range slices.Backward(pids) { // kill the run last, because its death would resume its shim
		rig.Kill(pid)
	}
	rig.AwaitGone(t, pids...)
}

// owners returns the pid of the run, if it is still running, and then the pids of its shims, outermost first.
func owners(r *rig.Rig) []int {
	return slices.Concat(matching(r, `^\S*offstage run `), matching(r, `__shim guard `), matching(r, `__shim run `))
}

func TestTheBrokerEndsATreeWhoseOwnersAreAllKilled(t *testing.T) {
	for _, mode := range []string{"--detach=false", "--detach"} {
		for _, then := range []string{"next lease", "stop", "no broker"} {
			t.Run(mode+"/"+then, func(t *testing.T) {
				r := newRig(t, "setsid")
				broker := r.Broker("--max", 1)
				run := r.Start("offstage", "run", "--no-desktop", "--port", "PORT", mode, "--", r.Write("strays", strays))
				members := awaitPIDs(t, r, 5)
				if mode == "--detach" {
					run.Exits(0)
				}
				// This process started after the tree and has the lease's variables, but offstage did not start it.
				stranger := r.Start("env", "OFFSTAGE_LEASE=1", "OFFSTAGE_DIR="+r.Home+"/leases/1", "sleep", 600)
				if victims := owners(r); then == "no broker" {
					killTogether(t, append(victims, broker)...)
				} else {
					killTogether(t, victims...)
				}
				if then == "stop" {
					r.Must("offstage", "stop")
				} else {
					r.Must("offstage", "run", "--no-desktop", "--", "true")
				}
				rig.Equal(t, "whether any of the tree is left", slices.ContainsFunc(members, rig.Alive), false)
				rig.Equal(t, "whether the stranger runs", stranger.Running(), true)
			})
		}
	}
}

func TestEndingStraysSparesKeptDaemonsAndTheBroker(t *testing.T) {
	r := newRig(t, "tmux")
	broker := r.Broker()
	r.Must("offstage", "run", "--no-desktop", "--detach", "--keep-daemons", "--", "sh", "-c",
		"exec >pids; "+startTmux+"until [ -e go ]; do sleep 0.02; done; offstage ps >/dev/null; fixture sleep & wait")
	awaitPIDs(t, r, 1)
	killTogether(t, broker)
	r.Write("go", "") // the command now starts the next broker
	pids, broker := awaitPIDs(t, r, 2), r.Status().Broker.PID
	killTogether(t, owners(r)...)
	r.AwaitLeases(0)
	rig.Equal(t, "whether the job runs", rig.Alive(pids[1]), false)
	rig.Equal(t, "the broker", r.Status().Broker.PID, broker)
	expectTmux(t, r, pids[0])
}

func TestWhatAShimKeptIsNotTakenForStrays(t *testing.T) {
	r := newRig(t)
	r.Broker()
	run := r.Start("offstage", "run", "--no-desktop", "--keep-daemons", "--", "sh", "-c", "fixture sleep & until [ -e go ]; do sleep 0.02; done")
	job, shim := run.Number(), r.Status().Leases[0].Holds[0]
	defer rig.Kill(job)
	broker := r.Status().Broker.PID
	rig.Freeze(t, broker) // so that run cannot release the lease
	r.Write("go", "")
	rig.AwaitGone(t, shim)
	killTogether(t, run.PID, broker)
	r.Must("offstage", "ps")
	r.AwaitLeases(0)
	rig.Equal(t, "whether the kept job runs", rig.Alive(job), true)
}

func TestAStoppedCommandCanBeEnded(t *testing.T) {
	type scene struct {
		*rig.Rig
		shim int
	}
	timeout := []string{"--timeout", "2s"}
	for name, c := range map[string]struct {
		flags []string
		then  func(scene)
		code  int
	}{
		"timeout":                   {timeout, func(scene) {}, 124},
		"timeout with stopped shim": {timeout, func(s scene) { _ = syscall.Kill(s.shim, syscall.SIGSTOP) }, 124},
		"end":                       {nil, func(s scene) { s.Must("offstage", "end", 1) }, 125},
		"stop with stopped shim":    {nil, func(s scene) { _ = syscall.Kill(s.shim, syscall.SIGSTOP); s.Must("offstage", "stop") }, 125},
		"killed shim":               {nil, func(s scene) { rig.Kill(s.shim) }, 125},
	} {
		t.Run(name, func(t *testing.T) {
			r := newRig(t)
			run := r.Start("offstage", "run", "--no-desktop", c.flags, "--", "sh", "-c", "echo $$; echo $PPID; kill -STOP $$")
			command, shim := run.Number(), run.Number()
			rig.Await(t, "run to stop with its command", func() bool { return stopped(run.PID) || !run.Running() })
			c.then(scene{r, shim})
			run.Exits(c.code)
			rig.Equal(t, "whether the command is left", rig.Alive(command), false)
		})
	}
	t.Run("detached with stopped shim", func(t *testing.T) {
		r := newRig(t)
		r.Must("offstage", "run", "--no-desktop", "--detach", timeout, "--", "sh", "-c", "kill -STOP $PPID $$")
		r.AwaitLeases(0)
		rig.Match(t, r.Read(r.Home+"/logs/1.log"), "ended after 2s")
	})
}

func TestADetachedLogKeepsItsNewestOutput(t *testing.T) {
	r := newRig(t, "setsid")
	// The daemon writes only after the lease has ended.
	r.Must("offstage", "run", "--no-desktop", "--detach", "--keep-daemons", "--", "sh", "-c",
		`head -c 35000000 /dev/zero; echo last; setsid sh -c 'until [ -e go ]; do sleep 0.02; done; echo daemon' &`)
	r.AwaitLeases(0)
	r.Write("go", "")
	log := r.Home + "/logs/1.log"
	rig.Await(t, "the daemon's output", func() bool { return strings.HasSuffix(r.Read(log), "last\ndaemon\n") })
	for _, path := range []string{log, log + ".old"} {
		info, err := os.Stat(path)
		rig.Check(t, err)
		rig.Equal(t, fmt.Sprint("whether ", info.Size(), " bytes are within the limit"), info.Size() <= 10<<20, true)
	}
}

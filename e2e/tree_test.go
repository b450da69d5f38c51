//go:build linux

package e2e

import (
	"fmt"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/offstage-dev/offstage/internal/testing/rig"
)

// family is a script that starts one process of each kind that would outlive a careless wrapper. Each process prints
// its pid. The parent prints last, and then waits for a line of input.
const family = `#!/bin/sh
member='echo $$; exec sleep 600'
{
	sh -c "$member" &
	setsid sh -c "$member" &
	(setsid env -i sh -c "$member" &)
	setsid sh -c "trap '' TERM HUP; $member" &
	setsid sh -c 'echo $$; kill -STOP $$' &
	sleep 600 | setsid fixture window &
} | head -6
echo $$
read line
exit 3
`

func TestTheWholeTreeEndsHoweverTheRunDoes(t *testing.T) {
	type scene struct {
		*rig.Rig
		run     *rig.Process
		command int
	}
	for name, c := range map[string]struct {
		end  func(scene)
		code int // -1 if run itself is killed
	}{
		"the command exits":     {func(s scene) { _, _ = fmt.Fprintln(s.run.Stdin) }, 3},
		"the command is killed": {func(s scene) { rig.Kill(s.command) }, 137},
		"run gets TERM":         {func(s scene) { s.run.Signal(syscall.SIGTERM) }, 143},
		"run is killed":         {func(s scene) { s.run.Signal(syscall.SIGKILL) }, -1},
		"its group is killed":   {func(s scene) { _ = syscall.Kill(-s.run.PID, syscall.SIGKILL) }, -1},
		"its shim is killed":    {func(s scene) { rig.Kill(s.Status().Leases[0].Holds[0]) }, 125},
		"the lease is ended":    {func(s scene) { s.Must("offstage", "end", 1) }, 125},
	} {
		t.Run(name, func(t *testing.T) {
			r := newRig(t, "Xvfb", "setsid")
			r.Setenv("OFFSTAGE_MAX", "1")
			cmd := r.Command("offstage", "run", "--", r.Write("family", family))
			cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
			input, feed := pipe(t) // unlike the input that Launch supplies, this pipe stays open after run has exited
			cmd.Stdin = input
			run := r.Launch(cmd)
			run.Stdin = feed
			var members []int
			for range 7 {
				members = append(members, run.Number())
			}
			rig.Equal(t, "the windows", r.Status().Slots[0].Windows, 1)

			c.end(scene{r, run, members[6]})
			if run.Exits(c.code); c.code > 0 && slices.ContainsFunc(members, rig.Alive) {
				t.Errorf("run exited before all of %v had", members)
			}
			rig.AwaitGone(t, members...)
			r.AwaitLeases(0)
			r.AwaitSlot(1, "free")
		})
	}
}

func TestWhatIsLeftOfATreeIsAskedBeforeItIsKilled(t *testing.T) {
	r := newRig(t)
	r.Write("server", `#!/bin/sh
		trap 'echo saved >state; exit' TERM
		echo ready
		while :; do sleep 600 & wait; done`)
	r.Must("offstage", "run", "--no-desktop", "--", "sh", "-c", `{ ./server & } | head -1`)
	rig.Equal(t, "what the server wrote", r.Read("state"), "saved\n")
}

func TestOneRunsEndLeavesItsNeighboursAndTheBrokerThatItStarted(t *testing.T) {
	r := newRig(t)
	first := startTenant(t, r, "--no-desktop")
	broker, second := r.Status().Broker.PID, startTenant(t, r, "--no-desktop")
	first.Kill()
	rig.AwaitGone(t, first.command)
	rig.Equal(t, "the lease that is left", r.AwaitLeases(1)[0].Lease, second.lease)
	rig.Equal(t, "the broker", r.Status().Broker.PID, broker)
	second.finish()
}

func TestABrokerThatACommandBringsBackIsNoPartOfItsTree(t *testing.T) {
	r := newRig(t, "Xvfb")
	r.Must("offstage", "run", "--no-desktop", "--detach", "--", "sh", "-c",
		`until [ -e go ]; do sleep 0.02; done; offstage run -- sh -c 'echo $DISPLAY >display'`)
	old := r.KillBroker()
	r.Write("go", "")
	broker := awaitNextBroker(r, old).Broker.PID
	r.AwaitLeases(0)
	rig.Equal(t, "the broker", r.Status().Broker.PID, broker)
	server(t, r, strings.TrimSpace(r.Read("display")))
	rig.Equal(t, "whether a desktop died", strings.Contains(r.Log(), "died"), false)
}

func TestTheSlotIsFreeByTheTimeRunExits(t *testing.T) {
	r := newRig(t, "Xvfb")
	r.Broker("--max", 1)
	for range 5 {
		dir := r.Must("offstage", "run", "--no-wait", "--", "fixture", "env", "OFFSTAGE_DIR")
		rig.Await(t, "the lease's folder to go", func() bool { return !exists(dir) })
	}
}

//go:build linux

package e2e

import (
	"os"
	"syscall"
	"testing"

	"github.com/offstage-dev/offstage/internal/testing/rig"
	"github.com/offstage-dev/offstage/protocol"
)

// full starts a broker with one slot, and a run that holds that slot.
func full(t *testing.T) (*rig.Rig, tenant) {
	t.Helper()
	r := newRig(t)
	r.Broker("--max", 1)
	return r, startTenant(t, r, "--no-desktop", "--tag", "the hog")
}

func TestARunThatWaitsSaysForWhatAndForWhom(t *testing.T) {
	r, hog := full(t)
	waiter := queueTenant(r, "--no-desktop", "--tag", "patient")
	waiter.AwaitStderr(`^offstage: .*waiting for a slot \(--max is 1\), held by lease 1 \(the hog\)`)
	waiters := r.Status().Waiters
	rig.Equal(t, "whether the wait has a beginning", waiters[0].AskedAt.IsZero(), false)
	rig.Equal(t, "the waiters", waiters, []protocol.Waiter{
		{Tag: "patient", Priority: protocol.Interactive, Lacks: []string{"slot"}, BlockedBy: []int64{1}, Client: waiter.PID, AskedAt: waiters[0].AskedAt},
	})
	rig.Match(t, r.Must("offstage", "ps"), `(?s)the hog.*patient`)
	hog.finish()
	awaitTenant(t, waiter).finish()
	rig.Equal(t, "what a run that did not wait said", hog.Stderr(), "")
}

func TestARunThatWillNotWaitOrNotForLong(t *testing.T) {
	r, hog := full(t)
	rig.Match(t, r.Exits(125, "offstage", "run", "--no-wait", "--", "true").Stderr, `would have to wait.*the hog`)
	rig.Match(t, r.Exits(125, "offstage", "run", "--wait-timeout", "50ms", "--", "true").Stderr, `gave up waiting.*the hog`)
	r.AwaitWaiters(0)
	hog.finish()
}

func TestInteractiveComesBeforeBackgroundAndThenFirstComeFirstServed(t *testing.T) {
	r, holder := full(t)
	var runs []*rig.Process
	for i, priority := range []string{"background", "interactive", "background", "interactive"} {
		runs = append(runs, queueTenant(r, "--no-desktop", "--priority", priority))
		r.AwaitWaiters(i + 1)
	}
	for _, next := range []int{1, 3, 0, 2} {
		holder.finish()
		holder = awaitTenant(t, runs[next])
	}
}

func TestWaitersThatGiveUpOrDieHoldUpNobody(t *testing.T) {
	r, hog := full(t)
	var runs []*rig.Process
	for i := range 4 {
		runs = append(runs, queueTenant(r, "--no-desktop", "--port", "PORT"))
		r.AwaitWaiters(i + 1)
	}
	for i, sig := range []os.Signal{syscall.SIGINT, syscall.SIGTERM, syscall.SIGKILL} {
		runs[i].Signal(sig)
		rig.Equal(t, "the output of a run that never began", runs[i].Wait().Stdout, "")
	}
	r.AwaitWaiters(1)
	hog.finish()
	rig.Equal(t, "the last one's port", number(t, awaitTenant(t, runs[3]).env["PORT"]), r.FirstPort)
	rig.Equal(t, "the leases", len(r.Status().Leases), 1)
}

func TestAStartThatItsAskerAbandonsServesTheNext(t *testing.T) {
	r := newRig(t)
	gated := r.Write("gated", "#!/bin/sh\necho start >>"+r.Dir+"/starts\n"+
		"until [ -e "+r.Dir+"/go ]; do sleep 0.02; done\nexec "+rig.Need(t, "Xvfb")+` "$@"`)
	r.Broker("--max", 1, "--xvfb-path", gated)
	first := queueTenant(r)
	rig.Await(t, "the server to be started", func() bool { return r.Read("starts") != "" })
	second := queueTenant(r)
	r.AwaitWaiters(1)
	first.Kill()
	r.AwaitWaiters(0)
	r.Write("go", "")
	awaitTenant(t, second).finish()
	rig.Equal(t, "the starts", r.Read("starts"), "start\n")
}

func TestANestedRunGetsItsOwnDesktop(t *testing.T) {
	r := newRig(t, "Xvfb", "xprop")
	const both = `echo $OFFSTAGE_SLOT $DISPLAY; offstage run -- sh -c 'xprop -root >/dev/null && echo $OFFSTAGE_SLOT $DISPLAY'; xprop -root`
	displays := rig.Match(t, r.Must("offstage", "run", "--", "sh", "-ec", both), `^1 (:\d+)\n2 (:\d+)\n`)
	if displays[1] == displays[2] {
		t.Errorf("both have display %s", displays[1])
	}
}

func TestANestedRunNeverWaitsForItsOwnAncestor(t *testing.T) {
	r := newRig(t)
	r.Broker("--max", 1)
	// The deadlock is detected even without the outer lease's variables.
	said := r.Exits(125, "offstage", "run", "--no-desktop", "--", "env", "-u", "OFFSTAGE_LEASE", "offstage", "run", "--no-desktop", "--", "true").Stderr
	rig.Match(t, said, `its own ancestor, lease 1`)
}

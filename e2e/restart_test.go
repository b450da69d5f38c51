//go:build linux

package e2e

import (
	"fmt"
	"path/filepath"
	"slices"
	"syscall"
	"testing"

	"github.com/offstage-dev/offstage/internal/system/proc"
	"github.com/offstage-dev/offstage/internal/testing/rig"
	"github.com/offstage-dev/offstage/protocol"
)

func awaitNextBroker(r *rig.Rig, old int) protocol.Status {
	return r.AwaitStatus("the next broker", func(s protocol.Status) bool { return s.Broker.PID != old })
}

func TestCommandsRunOnThroughARestart(t *testing.T) {
	for name, end := range map[string]func(r *rig.Rig, broker int){
		"KILL":    func(_ *rig.Rig, broker int) { rig.Kill(broker) },
		"TERM":    func(_ *rig.Rig, broker int) { _ = syscall.Kill(broker, syscall.SIGTERM) },
		"restart": func(r *rig.Rig, _ int) { r.Must("offstage", "restart") },
	} {
		t.Run(name, func(t *testing.T) {
			r := newRig(t, "Xvfb", "xprop")
			broker := r.Broker("--max", 3, "--spares", 0)
			tenants := []tenant{startTenant(t, r, "--port", "PORT"), startTenant(t, r, "--port", "PORT", "--no-desktop")}
			r.Must("offstage", "exec", 1, "--", "xprop", "-root", "-format", "MINE", "8s", "-set", "MINE", "still here")
			r.Write(tenants[0].env["OFFSTAGE_DIR"]+"/notes", "kept")
			void, _ := r.Lease(protocol.LeaseRequest{Desktop: new(false)}) // only a connection keeps this lease
			waiter := queueTenant(r, "--port", "PORT", "--no-desktop")
			r.AwaitWaiters(1)

			end(r, broker)
			rig.Equal(t, "--max under the next broker", awaitNextBroker(r, broker).Broker.Max, 3)
			late := awaitTenant(t, waiter)
			rig.Equal(t, "the waiter's slot and port", []int{late.slot, number(t, late.env["PORT"])}, []int{3, r.FirstPort + 2})
			if late.lease <= void.Lease {
				t.Errorf("lease %d came after lease %d", late.lease, void.Lease)
			}
			r.Exits(125, "offstage", "run", "--no-wait", "--", "true")
			rig.Match(t, r.Must("offstage", "exec", 1, "--", "xprop", "-root", "MINE"), `still here`)
			rig.Equal(t, "the lease's file", r.Read(tenants[0].env["OFFSTAGE_DIR"]+"/notes"), "kept")

			tenants[0].finish()
			r.Must("offstage", "end", 2)
			rig.Match(t, tenants[1].Exits(125).Stderr, `lease 2`)
			rig.Match(t, r.Must("offstage", "run", "--no-wait", "--", "xprop", "-root", "MINE"), `no such atom`)
		})
	}
}

func TestRunsSurviveOneCrashAfterAnother(t *testing.T) {
	r := newRig(t)
	tenants := []tenant{startTenant(t, r, "--no-desktop"), startTenant(t, r, "--no-desktop"), startTenant(t, r, "--no-desktop")}
	for range 3 {
		rig.Equal(t, "the leases", len(awaitNextBroker(r, r.KillBroker()).Leases), 3)
	}
	broker := r.Status().Broker.PID
	rig.Await(t, "the broker to be in no run's tree", func() bool {
		return !slices.ContainsFunc(tenants, func(n tenant) bool { return slices.Contains(proc.Ancestors(broker), n.PID) })
	})
	for _, n := range tenants {
		n.finish()
	}
	r.AwaitLeases(0)
	rig.Equal(t, "the broker", r.Status().Broker.PID, broker)
}

// daemonise is a script that starts a daemon with no variables, and then another daemon for each line of input. Each
// daemon prints its pid.
const daemonise = `daemon='echo $$; exec sleep 600'; setsid env -i sh -c "$daemon" & while read line; do (setsid sh -c "$daemon" &); done`

func TestAShimKilledWhileRunStartsTheNextBrokerLeavesNoDaemon(t *testing.T) {
	r := start(newRig(t, "setsid"))
	// This copy of run finds a broker beside it that never finishes starting.
	r.Must("cp", rig.Program("offstage"), "offstage")
	stuck := r.Write("offstaged", "#!/bin/sh\n: >starting; exec sleep 600\n")
	run := r.Start(filepath.Join(filepath.Dir(stuck), "offstage"), "run", "--no-desktop", "--", "sh", "-c", daemonise)
	daemon, shim := run.Number(), r.Status().Leases[0].Holds[0]
	r.KillBroker()
	rig.Await(t, "run to start a broker", func() bool { return exists(filepath.Join(filepath.Dir(stuck), "starting")) })
	_, _ = fmt.Fprintln(run.Stdin)
	later := run.Number()

	rig.Kill(shim)
	run.Exits(125)
	rig.Equal(t, "whether the daemons run", []bool{rig.Alive(daemon), rig.Alive(later)}, []bool{false, false})
}

func TestAShimKilledBetweenBrokersFreesNoSlotUntilRunHasEndedItsTree(t *testing.T) {
	r := newRig(t, "setsid")
	r.Setenv("OFFSTAGE_MAX", "1")
	run := r.Start("offstage", "run", "--no-desktop", "--", "sh", "-c", daemonise)
	daemon, shim := run.Number(), r.Status().Leases[0].Holds[0]
	rig.Freeze(t, run.PID)
	r.KillBroker()
	rig.Kill(shim)
	rig.Await(t, "the shim to die", func() bool { return !rig.Alive(shim) })

	r.Exits(125, "offstage", "run", "--no-desktop", "--no-wait", "--", "true")
	run.Signal(syscall.SIGCONT)
	r.Must("offstage", "run", "--no-desktop", "--", "true")
	rig.Equal(t, "whether the daemon runs", rig.Alive(daemon), false)
	run.Exits(125)
}

func TestTheNextBrokerDropsWhatEndedWhileThereWasNone(t *testing.T) {
	r := start(newRig(t))
	holders := []*rig.Process{r.Start("fixture", "linger"), r.Start("fixture", "linger")}
	var grants []protocol.Grant
	for _, holder := range holders {
		grant, c := r.Lease(protocol.LeaseRequest{Desktop: new(false), Ports: 1})
		rig.Check(t, c.Hold(r.Context(), protocol.HoldRequest{Lease: grant.Lease, PID: holder.PID}))
		grants = append(grants, grant)
	}
	r.KillBroker()
	holders[0].Kill()

	r.Broker()
	rig.Equal(t, "the lease that is left", r.AwaitLeases(1)[0].Lease, grants[1].Lease)
	next, _ := r.Lease(protocol.LeaseRequest{Desktop: new(false), Ports: 2})
	rig.Equal(t, "the next slot and ports", append(next.Ports, next.Slot), []int{r.FirstPort, r.FirstPort + 2, 1})
	rig.Await(t, "the ended lease's folder to go", func() bool { return !exists(grants[0].Env["OFFSTAGE_DIR"]) })
	holders[1].Kill()
	r.AwaitLeases(1)
}

func TestWithNoBrokerADesktopLastsAsLongAsItsHolder(t *testing.T) {
	slow(t)
	r := start(newRig(t, "Xvfb", "xprop"))
	holder := r.Start("fixture", "linger")
	grant, c := r.Lease(protocol.LeaseRequest{})
	rig.Check(t, c.Hold(r.Context(), protocol.HoldRequest{Lease: grant.Lease, PID: holder.PID}))
	r.Lease(protocol.LeaseRequest{}) // no process holds this lease
	r.KillBroker()

	rig.Await(t, "the other desktops to end", func() bool { return len(matching(r, `__shim desktop`)) <= 1 })
	r.Under(grant, "xprop", "-root").Exits(0)
	holder.Kill()
	rig.Await(t, "the last desktop to end", func() bool { return len(r.Processes()) == 0 })
}

func TestADetachedRunIsAdopted(t *testing.T) {
	r := newRig(t, "Xvfb", "xprop")
	lease := r.Must("offstage", "run", "--detach", "--", "fixture", "sleep")
	r.KillBroker()
	r.Must("offstage", "exec", lease, "--", "xprop", "-root")
	r.Must("offstage", "end", lease)
	rig.Equal(t, "what is left", matching(r, `^\S*fixture `), nil)
}

func TestStopAfterACrashStillEndsEverything(t *testing.T) {
	r := newRig(t, "Xvfb")
	r.Must("offstage", "run", "--detach", "--", "fixture", "sleep")
	r.KillBroker()
	r.Must("offstage", "stop")
	rig.Await(t, "every process to go", func() bool { return len(r.Processes()) == 0 })
}

func TestRestartRereadsTheFile(t *testing.T) {
	r := newRig(t)
	n := startTenant(t, r, "--no-desktop")
	configure(r, "max = 7")
	r.Must("offstage", "restart")
	s := r.Status()
	rig.Equal(t, "--max, and the leases", []int{s.Broker.Max, len(s.Leases)}, []int{7, 1})
	n.finish()
}

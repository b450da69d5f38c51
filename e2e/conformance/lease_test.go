//go:build !darwin

package conformance

import (
	"fmt"
	"net"
	"os"
	"runtime"
	"testing"

	"github.com/offstage-dev/offstage/internal/testing/rig"
	"github.com/offstage-dev/offstage/protocol"
)

func TestLeaseReply(t *testing.T) {
	r, c := serve(t)
	reply := c.Askf(`{"id":1,"op":"lease","port":false,"tag":"t","wait":false}`)
	rig.Match(t, reply, fmt.Sprintf(`^\{"id":1,"ok":true,"lease":1,"slot":1,"desktop":"%s","port":0[,}]`, desktop(r, 1)))
}

func TestTheLowestFreeSlotIsHandedOutAgainUnderANewID(t *testing.T) {
	r, c := serve(t)
	for slot := 1; slot <= 3; slot++ {
		rig.Equal(t, "the slot", lease(t, c, "").Slot, slot)
	}
	release(t, c, 3)
	release(t, c, 2)
	for i, slot := range []int{2, 3, 4} {
		g := lease(t, c, "")
		rig.Equal(t, "the lease", []any{g.Lease, g.Slot, g.Desktop}, []any{int64(4 + i), slot, desktop(r, slot)})
	}
}

func TestReleaseSettlesBeforeItReplies(t *testing.T) {
	r, c := serve(t, "--max", 1)
	for range 5 {
		release(t, c, lease(t, c, "").Lease) // the answer is never "full", even while the desktop is being scrubbed
		s := status(t, c)
		rig.Equal(t, "the leases", len(s.Leases), 0)
		rig.Equal(t, "the slots", s.Slots, []protocol.Slot{{Slot: 1, Desktop: desktop(r, 1), State: "free"}})
	}
}

func TestLeasesEndWithTheirConnection(t *testing.T) {
	r, c := serve(t)
	lease(t, c, "")
	lease(t, c, "")
	kept := lease(t, r.Dial(), "")
	rig.Check(t, c.Close())
	rig.Equal(t, "the lease that is left", r.AwaitLeases(1)[0].Lease, kept.Lease)
}

func TestHeldProcessesKeepALeaseUntilTheLastEnds(t *testing.T) {
	r, c := serve(t)
	first, second := r.Start("fixture", "linger"), r.Start("fixture", "linger")
	g := lease(t, c, "")
	for _, pid := range []int{first.PID, second.PID, first.PID} {
		hold(t, c, g.Lease, pid)
	}
	rig.Equal(t, "the holds", status(t, c).Leases[0].Holds, []int{first.PID, second.PID, first.PID})
	rig.Check(t, c.Close())
	first.Kill()
	s := r.AwaitStatus("one hold to be left", func(s protocol.Status) bool {
		return len(s.Leases) == 0 || !s.Leases[0].Connected && len(s.Leases[0].Holds) == 1
	})
	rig.Equal(t, "the leases", len(s.Leases), 1)
	rig.Equal(t, "the holds", s.Leases[0].Holds, []int{second.PID})
	second.Kill()
	r.AwaitLeases(0)
}

func TestAConnectionKeepsALeaseWhoseHolderHasEnded(t *testing.T) {
	r, c := serve(t)
	holder := r.Start("fixture", "linger")
	g := lease(t, c, "")
	hold(t, c, g.Lease, holder.PID)
	holder.Kill()
	rig.Equal(t, "the leases", len(status(t, c).Leases), 1)
	release(t, c, g.Lease)
	rig.Equal(t, "the leases straight after release", len(status(t, c).Leases), 0)
}

func TestHandingALeaseToAProcess(t *testing.T) {
	r, c := serve(t)
	holder := r.Start("fixture", "linger")
	g := lease(t, c, "")
	hold(t, c, g.Lease, holder.PID)
	release(t, c, g.Lease)
	rig.Equal(t, "connected", status(t, c).Leases[0].Connected, false)
	refused(t, c.Askf(`{"op":"release","lease":1}`), "", protocol.NotYours)
	refused(t, c.Askf(`{"op":"hold","lease":1,"pid":%d}`, os.Getpid()), "", protocol.NotYours)
	holder.Kill()
	r.AwaitLeases(0)
	refused(t, c.Askf(`{"op":"release","lease":1}`), "", protocol.NoLease)
}

func TestHoldAndReleaseRefusalsInTheirOrder(t *testing.T) {
	r, c := serve(t)
	ended := r.Start("fixture", "exit", 0)
	ended.Wait()
	mine, theirs := lease(t, c, "").Lease, lease(t, r.Dial(), "").Lease
	for _, lease := range []string{"99", "0", "-1", "4294967297", "1e300"} {
		refused(t, c.Askf(`{"op":"hold","lease":%s,"pid":%d}`, lease, ended.PID), "", protocol.NoLease)
		refused(t, c.Askf(`{"op":"release","lease":%s}`, lease), "", protocol.NoLease)
	}
	refused(t, c.Askf(`{"op":"hold","lease":%d,"pid":%d}`, theirs, ended.PID), "", protocol.NotYours)
	refused(t, c.Askf(`{"op":"release","lease":%d}`, theirs), "", protocol.NotYours)
	pids := []any{ended.PID, 0, -1, 1<<32 + int64(os.Getpid()), "1e300"}
	if runtime.GOOS == "windows" {
		pids = append(pids, 4) // the System process
	}
	for _, pid := range pids {
		refused(t, c.Askf(`{"op":"hold","lease":%d,"pid":%v}`, mine, pid), "", protocol.NoProcess)
	}
	rig.Equal(t, "the leases", len(status(t, c).Leases), 2)
}

func TestFieldsOfTheWrongType(t *testing.T) {
	_, c := serve(t, "--max", 2)
	rig.Equal(t, "the port for 1", lease(t, c, `,"port":1,"tag":7`).Port, 0)
	rig.Equal(t, `the port for "true"`, lease(t, c, `,"port":"true","tag":null`).Port, 0)
	rig.Equal(t, "the tag", status(t, c).Leases[0].Tag, "")
	refused(t, c.Askf(`{"op":"lease","wait":1}`), "", protocol.Full)
	refused(t, c.Askf(`{"op":"lease","wait":"true"}`), "", protocol.Full)
	rig.Equal(t, "release of 2.5", c.Askf(`{"op":"release","lease":2.5}`), ok) // a half is rounded to the even number
	rig.Equal(t, "the lease that is left", status(t, c).Leases[0].Lease, 1)
}

func TestTheLowestPortThatNobodyHas(t *testing.T) {
	r := newRig(t)
	first := r.FirstPort
	occupant, err := net.Listen("tcp4", fmt.Sprint("127.0.0.1:", first+1))
	rig.Check(t, err)
	defer occupant.Close()
	r.Broker("--ports", fmt.Sprintf("%d-%d", first, first+2))
	c := r.Dial()

	a, b := lease(t, c, `,"port":true`), lease(t, c, `,"port":true`)
	rig.Equal(t, "the ports", []int{a.Port, b.Port}, []int{first, first + 2})
	refused(t, c.Askf(`{"op":"lease","port":true}`), "", protocol.NoPort)
	refused(t, c.Askf(`{"op":"lease","port":true,"wait":true}`), "", protocol.NoPort)
	rig.Equal(t, "the leases after the refusals", len(status(t, c).Leases), 2)

	release(t, c, a.Lease)
	rig.Equal(t, "a port that was given back", lease(t, c, `,"port":true`).Port, first)
	rig.Check(t, occupant.Close())
	rig.Await(t, "the occupant's port to be lent", func() bool {
		return rig.Decode[protocol.Grant](t, c.Askf(`{"op":"lease","port":true}`)).Port == first+1
	})
}

func TestFullOutranksNoPort(t *testing.T) {
	_, c := serve(t, "--max", 1, "--ports", "none")
	refused(t, c.Askf(`{"id":1,"op":"lease","port":true}`), "1", protocol.NoPort)
	lease(t, c, "")
	refused(t, c.Askf(`{"id":2,"op":"lease","port":true}`), "2", protocol.Full)
	refused(t, c.Askf(`{"id":3,"op":"lease"}`), "3", protocol.Full)
}

func TestStopEndsEveryLeaseButKillsNobody(t *testing.T) {
	r, c := serve(t, "--max", 1)
	broker, holder, waiter := r.Status().Broker.PID, r.Start("fixture", "linger"), r.Dial()
	hold(t, c, lease(t, c, "").Lease, holder.PID)
	waiter.Sendf(`{"op":"lease","wait":true}`)
	r.AwaitWaiters(1)

	stranger := r.Dial()
	rig.Equal(t, "the reply", stranger.Askf(`{"id":1,"op":"stop"}`+"\n"+`{"id":2,"op":"hello"}`), `{"id":1,"ok":true}`)
	rig.Equal(t, "what else came", []string{stranger.Rest(), waiter.Rest(), c.Rest()}, []string{"", "", ""})
	rig.AwaitGone(t, broker)

	r.Broker()
	rig.Equal(t, "the next broker's leases", len(r.Status().Leases), 0)
	rig.Check(t, holder.Stdin.Close())
	holder.Exits(0)
}

//go:build !darwin

package conformance

import (
	"testing"

	"github.com/offstage-dev/offstage/internal/testing/rig"
	"github.com/offstage-dev/offstage/protocol"
)

// queue adds a waiter, and returns once it is in the queue.
func queue(t *testing.T, r *rig.Rig, fields string) *rig.Conn {
	t.Helper()
	c := r.Dial()
	c.Sendf(`{"id":"w","op":"lease","wait":true%s}`, fields)
	rig.Match(t, c.Askf(`{"id":"s","op":"status"}`), `^\{"id":"s",`) // the connection can send other requests while it waits
	return c
}

func TestWaitersAreServedInOrderOfArrival(t *testing.T) {
	r, c := serve(t, "--max", 1)
	g := lease(t, c, `,"wait":true`)
	waiters := []*rig.Conn{queue(t, r, ""), queue(t, r, ""), queue(t, r, "")}
	for i, next := range waiters {
		rig.Equal(t, "waiting", status(t, c).Waiting, len(waiters)-i)
		release(t, c, g.Lease)
		refused(t, c.Askf(`{"op":"lease"}`), "", protocol.Full) // nobody jumps the queue
		reply := next.Receive()
		rig.Match(t, reply, `^\{"id":"w","ok":true,"lease":\d+,"slot":1,`)
		c, g = next, accepted[protocol.Grant](t, reply)
	}
	rig.Equal(t, "waiting", status(t, c).Waiting, 0)
}

func TestOneConnectionCanWaitTwiceAndForItself(t *testing.T) {
	_, c := serve(t, "--max", 1)
	g := lease(t, c, "")
	c.Sendf(`{"id":1,"op":"lease","wait":true}` + "\n" + `{"id":2,"op":"lease","wait":true}`)
	rig.Equal(t, "waiting", status(t, c).Waiting, 2)
	for _, id := range []string{"1", "2"} {
		c.Sendf(`{"op":"release","lease":%d}`, g.Lease)
		released, granted := c.Receive(), c.Receive()
		if granted == ok { // the two replies may come in either order
			released, granted = granted, released
		}
		rig.Equal(t, "the reply to release", released, ok)
		rig.Match(t, granted, `^\{"id":`+id+`,"ok":true`)
		g = accepted[protocol.Grant](t, granted)
	}
}

func TestAWaiterWhoseConnectionClosesIsDropped(t *testing.T) {
	r, c := serve(t, "--max", 1)
	holder := r.Start("fixture", "linger")
	hold(t, c, lease(t, c, "").Lease, holder.PID)
	rig.Check(t, c.Close())
	leaver, stayer := queue(t, r, ""), queue(t, r, `,"tag":"stayer"`)
	rig.Check(t, leaver.Close())
	rig.Await(t, "one waiter to be left", func() bool { return r.Status().Waiting == 1 })
	holder.Kill()
	accepted[protocol.Grant](t, stayer.Receive())
	rig.Equal(t, "the lease's tag", r.AwaitLeases(1)[0].Tag, "stayer")
}

func TestAWaitersPortIsSoughtWhenItsTurnComes(t *testing.T) {
	r, c := serve(t, "--max", 1, "--ports", "none")
	g := lease(t, c, "")
	unlucky, next := queue(t, r, `,"port":true`), queue(t, r, "")
	rig.Equal(t, "waiting", status(t, c).Waiting, 2)
	release(t, c, g.Lease)
	refused(t, unlucky.Receive(), `"w"`, protocol.NoPort)
	rig.Equal(t, "the next waiter's slot", accepted[protocol.Grant](t, next.Receive()).Slot, 1)
}

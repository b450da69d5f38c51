//go:build linux

package e2e

import (
	"fmt"
	"testing"

	"github.com/offstage-dev/offstage/internal/testing/rig"
	"github.com/offstage-dev/offstage/protocol"
)

func TestTheQueueKeepsItsOrderAcrossARestartAndACrash(t *testing.T) {
	r, hog := full(t)
	var runs []*rig.Process
	var tags []string
	for i := range 6 {
		tags = append(tags, fmt.Sprint(i))
		runs = append(runs, queueTenant(r, "--no-desktop", "--tag", i))
		r.AwaitWaiters(i + 1)
	}
	for _, replace := range []func(){func() { r.Must("offstage", "restart") }, func() { r.KillBroker() }} {
		// The first waiter is the last to return.
		resume := suspend(t, runs[0].PID)
		replace()
		r.AwaitStatus("the others to reconnect", func(s protocol.Status) bool { return len(s.Connections) > len(runs) })
		resume()
		var order []string
		for _, w := range r.AwaitWaiters(len(runs)) {
			order = append(order, w.Tag)
		}
		rig.Equal(t, "the order", order, tags)
	}
	hog.finish()
	for _, run := range runs {
		awaitTenant(t, run).finish()
	}
}

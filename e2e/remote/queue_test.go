//go:build linux

package remote

import (
	"fmt"
	"testing"

	"github.com/offstage-dev/offstage/internal/testing/rig"
)

func TestRemoteWaitersKeepTheirOrderAcrossARestart(t *testing.T) {
	p := newPair(t)
	p.run("--profile", "work", "--ttl", "1h").Number()
	var waiters []*rig.Process
	var tags, order []string
	for i := range 5 {
		tags = append(tags, fmt.Sprint(i))
		waiters = append(waiters, p.run("--profile", "work", "--tag", tags[i]))
		waiters[i].AwaitStderr("waiting for profile")
	}
	p.server.Must("offstage", "restart")
	for _, w := range p.server.AwaitWaiters(len(tags)) {
		order = append(order, w.Tag)
	}
	rig.Equal(t, "the order", order, tags)
	for _, w := range waiters {
		w.Kill()
	}
}

package broker_test

import (
	"fmt"
	"slices"
	"testing"
	"testing/synctest"
	"time"

	"github.com/offstage-dev/offstage/internal/broker"
	"github.com/offstage-dev/offstage/internal/testing/rig"
	"github.com/offstage-dev/offstage/protocol"
)

// drain returns the events that a watcher has not read yet.
func drain(w *broker.Watcher) (events []protocol.Event) {
	synctest.Wait()
	for m, _ := w.Next(); m != nil; m, _ = w.Next() {
		events = append(events, m.Event)
	}
	return events
}

func TestASlowWatcherMissesTheOldestEventsAndDelaysNobody(t *testing.T) {
	run(t, func(t *testing.T, w *world) {
		const backlog, requests = 4096, 2100
		w.take(slotOnly)
		slow, fast := w.Watch(nil), w.Watch(nil)
		defer slow.Close()
		defer fast.Close()
		var all []protocol.Event
		for i := range requests {
			// Each request makes two events: it waits, and then it is refused.
			_, err := w.client.Lease(protocol.LeaseRequest{WaitMS: 1, Tag: fmt.Sprint(i)}).Grant(t.Context())
			refused(t, err, protocol.WaitTimeout, "")
			all = append(all, drain(fast)...)
		}
		rig.Equal(t, "the events that the fast watcher read", len(all), 2*requests)
		rig.Equal(t, "whether the slow watcher read only the latest", slices.Equal(drain(slow), all[len(all)-backlog:]), true)
	}, func(opts *broker.Options) { opts.Rules.Max = 1 })
}

func TestASessionsWatcherSeesOnlyItsOwnEventsAndTheBrokers(t *testing.T) {
	run(t, func(t *testing.T, w *world) {
		watcher := w.Watch(w.client)
		defer watcher.Close()
		_, grown := watcher.Next()
		w.takeFor(slotOnly, time.Hour)
		rig.Check(t, w.End(t.Context(), protocol.EndRequest{Lease: w.take(slotOnly).Lease}))
		_, err := w.Stop(t.Context(), false)
		rig.Check(t, err)
		<-grown
		var kinds []string
		for _, e := range drain(watcher) {
			kinds = append(kinds, e.Event)
		}
		rig.Equal(t, "the events", kinds, []string{protocol.EventGranted, protocol.EventRevoked, protocol.EventEnded, protocol.EventStopping})
	})
}

package broker_test

import (
	"errors"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/offstage-dev/offstage/internal/lease"
	"github.com/offstage-dev/offstage/internal/testing/rig"
	"github.com/offstage-dev/offstage/protocol"
)

func TestAGrantIsNotAcknowledgedBeforeItIsCommitted(t *testing.T) {
	run(t, func(t *testing.T, w *world) {
		resume := w.block("store.Commit")
		request := w.ask(slotOnly)
		time.Sleep(time.Minute)
		rig.Equal(t, "whether the request is answered", request.answered(), false)
		resume()
		rig.Check(t, <-request)
		rig.Equal(t, "the stored leases", len(w.stored().Leases), 1)
	})
}

func TestARenewalAndAReleaseAreNotAcknowledgedBeforeTheyAreCommitted(t *testing.T) {
	run(t, func(t *testing.T, w *world) {
		renewed, released := w.takeFor(slotOnly, time.Minute), w.takeFor(slotOnly, time.Minute)
		resume := w.block("store.Commit")
		renewal := start(func() error { _, err := w.Renew(t.Context(), lease.ID(renewed.Lease), time.Hour); return err })
		release := start(func() error { return w.Release(t.Context(), lease.ID(released.Lease)) })
		rig.Equal(t, "whether each is answered", []bool{renewal.answered(), release.answered()}, []bool{false, false})
		resume()
		rig.Check(t, errors.Join(<-renewal, <-release))
		stored := w.stored().Leases
		rig.Equal(t, "the number of stored leases, and the TTL", []any{len(stored), stored[0].TTL}, []any{1, time.Hour})
	})
}

func TestABrowserIsStoredBeforeItIsStarted(t *testing.T) {
	run(t, func(t *testing.T, w *world) {
		resume := w.block("store.Commit")
		request := w.ask(withBrowser("ada"))
		rig.Equal(t, "the starts while the commit is in flight", w.count("allocator.Start"), 0)
		resume()
		rig.Check(t, <-request)
	})
}

func TestWritesThatArriveDuringACommitShareTheNext(t *testing.T) {
	run(t, func(t *testing.T, w *world) {
		id := lease.ID(w.takeFor(slotOnly, time.Hour).Lease)
		before, resume := w.count("store.Commit"), w.block("store.Commit")
		var renewals []call
		for ttl := time.Minute; ttl <= 20*time.Minute; ttl += time.Minute {
			renewals = append(renewals, start(func() error { _, err := w.Renew(t.Context(), id, ttl); return err }))
		}
		resume()
		for _, renewal := range renewals {
			rig.Check(t, <-renewal)
		}
		rig.Equal(t, "the commits, with the number of writes in each", w.matching("store.Commit")[before:], []string{"store.Commit 1", "store.Commit 1"})
		rig.Equal(t, "the stored TTL", w.stored().Leases[0].TTL, 20*time.Minute)
	})
}

func TestAFailingStoreRefusesNewGrantsKeepsOldOnesAndRecovers(t *testing.T) {
	run(t, func(t *testing.T, w *world) {
		old := w.takeFor(slotOnly, time.Hour)
		repair := w.fail("store.Commit")
		refused(t, <-w.ask(slotOnly), protocol.Unavailable, "cannot store its state.*injected failure")
		refused(t, <-w.ask(withBrowser("ada")), protocol.Unavailable, "cannot store its state")
		rig.Equal(t, "the starts", w.count("allocator.Start"), 0)
		status := w.status()
		rig.Equal(t, "the number of leases, and the first", []any{len(status.Leases), status.Leases[0].Lease}, []any{1, old.Lease})
		rig.Match(t, strings.Join(status.Broker.Problems, "\n"), "injected failure")
		rig.Equal(t, "whether the broker is ready", w.Ready(), false)

		repair()
		time.Sleep(2 * time.Second)
		rig.Equal(t, "whether the broker is ready, with no request to prompt it", w.Ready(), true)
		rig.Equal(t, "the next lease's slot", w.takeFor(slotOnly, time.Hour).Slot, 2)
		rig.Equal(t, "the stored leases", len(w.stored().Leases), 2)
	})
}

func TestAWriteThatFailedIsCommittedAtClose(t *testing.T) {
	run(t, func(t *testing.T, w *world) {
		grant := w.takeFor(slotOnly, time.Hour)
		repair := w.fail("store.Commit")
		refused(t, w.Release(t.Context(), lease.ID(grant.Lease)), protocol.Unavailable, "cannot store")
		synctest.Wait()
		repair()
		w.close()
		rig.Equal(t, "the stored leases", len(w.stored().Leases), 0)
	})
}

func TestLosingASharedStoreSuspendsCDPUntilItReturns(t *testing.T) {
	run(t, func(t *testing.T, w *world) {
		grant := w.takeFor(withBrowser("ada"), time.Hour)
		before, _ := w.gateway.route(grant.Lease)
		repair := w.fail("store.Commit")
		time.Sleep(10 * time.Second) // there is nothing to write, so only a heartbeat can notice
		rig.Match(t, strings.Join(w.matching("gateway.Close"), "\n"), "lost its database")

		repair()
		time.Sleep(2 * time.Second)
		after, open := w.gateway.route(grant.Lease)
		rig.Equal(t, "whether the route is open, and its secret", []any{open, after.Secret}, []any{true, before.Secret})
	}, sharedStore)
}

// A broker that cannot reach a shared store may have been replaced, and its browsers may be serving its successor's leases.
func TestABrowserIsNeitherStoppedNorResetUntilASharedStoreAnswers(t *testing.T) {
	run(t, func(t *testing.T, w *world) {
		w.take(withBrowser(""))
		w.take(withBrowser("ada"))
		resume := w.block("store.Commit")
		w.client.Close()
		time.Sleep(10 * time.Second)
		rig.Equal(t, "the stops and resets", []int{w.count("allocator.Stop"), w.count("driver.Reset")}, []int{0, 0})
		resume()
		rig.Equal(t, "the stops and resets", []int{w.count("allocator.Stop"), w.count("driver.Reset")}, []int{1, 1})
	}, sharedStore)
}

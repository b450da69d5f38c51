package broker_test

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"testing"
	"testing/synctest"
	"time"

	"github.com/offstage-dev/offstage/internal/broker"
	"github.com/offstage-dev/offstage/internal/lease"
	"github.com/offstage-dev/offstage/internal/testing/rig"
	"github.com/offstage-dev/offstage/protocol"
)

func TestAStuckPartDelaysNobodyElse(t *testing.T) {
	for _, stuck := range []string{
		"allocator.Start ada", "allocator.Stop ada", "allocator.List", "desktops.Prepare d1",
		"driver.FinishStart ada", "driver.Check ada", "driver.Reset ada", "driver.SaveCookies ada", "driver.Picture ada",
	} {
		t.Run(stuck, func(t *testing.T) {
			run(t, func(t *testing.T, w *world) {
				w.block(stuck)
				go w.useEveryPart()
				for seconds := 0; w.count(stuck) == 0; seconds++ {
					if time.Sleep(time.Second); seconds > 100 {
						t.Fatal("the call was never made")
					}
				}
				took := timeOf(func() {
					other := w.Connect(0)
					request := withBrowser("grace")
					request.Desktop = new(true)
					grant, err := other.Lease(request).Grant(t.Context())
					rig.Check(t, err)
					w.status()
					rig.Check(t, other.Release(t.Context(), lease.ID(grant.Lease)))
				})
				rig.Equal(t, "the time for another client's lease", took, 0)
			})
		})
	}
}

// useEveryPart takes slot 1 and profile ada through their whole lives. It gives up at the first error, or when the test ends.
func (w *world) useEveryPart() {
	ctx, b, request := w.t.Context(), w.Broker, withBrowser("ada")
	request.Desktop = new(true)
	var grant protocol.Grant
	for range 2 {
		var err error
		if grant, err = w.client.Lease(request).Grant(ctx); err != nil {
			return
		}
		_, _ = b.Picture(ctx, broker.Subject{Lease: lease.ID(grant.Lease)}, 0)
		_ = w.client.Release(ctx, lease.ID(grant.Lease))
		select {
		case <-time.After(40 * time.Second):
		case <-ctx.Done():
			return
		}
	}
	_ = b.End(ctx, protocol.EndRequest{Surface: grant.Browser.Surface})
}

func TestTheTimerEndsALeaseWhenItsTTLRunsOut(t *testing.T) {
	run(t, func(t *testing.T, w *world) {
		grant := w.takeFor(slotOnly, time.Minute)
		time.Sleep(30 * time.Second)
		_, err := w.Renew(t.Context(), lease.ID(grant.Lease), 0)
		rig.Check(t, err)
		// Look at the folder, because a call to the broker would make it check the time.
		time.Sleep(time.Minute - time.Millisecond)
		rig.Equal(t, "whether the folder exists just before the end", hasFolder(grant), true)
		time.Sleep(time.Millisecond)
		rig.Equal(t, "whether the folder exists at the end", hasFolder(grant), false)
	})
}

func hasFolder(g protocol.Grant) bool {
	synctest.Wait()
	_, err := os.Stat(g.Env["OFFSTAGE_DIR"])
	return err == nil
}

func TestALeasesFolderIsGoneWhenItsReleaseIsAnswered(t *testing.T) {
	run(t, func(t *testing.T, w *world) {
		grant := w.take(slotOnly)
		dir := grant.Env["OFFSTAGE_DIR"]
		for i := range 100 {
			rig.Check(t, os.Mkdir(filepath.Join(dir, fmt.Sprint(i)), 0o700))
		}
		w.release(grant)
		_, err := os.Stat(dir)
		rig.Equal(t, "whether the folder is gone", os.IsNotExist(err), true)
	})
}

func TestALeaseWhoseRouteCannotBeOpenedIsRefusedAndLeavesNothing(t *testing.T) {
	run(t, func(t *testing.T, w *world) {
		w.fail("gateway.Open")
		rig.Match(t, fmt.Sprint(<-w.ask(withBrowser(""))), "injected failure")
		rig.Equal(t, "the routes that were closed", w.count("gateway.Close"), 1)
		folders, _ := os.ReadDir(filepath.Join(w.opts.Paths.State, "leases"))
		rig.Equal(t, "the leases' folders", len(folders), 0)
	})
}

func TestARequestIsWithdrawnWhenItsContextEnds(t *testing.T) {
	run(t, func(t *testing.T, w *world) {
		w.take(slotOnly)
		ctx, cancel := context.WithCancel(t.Context())
		wait := protocol.LeaseRequest{Wait: true}
		overPipe := start(func() error { _, err := w.client.Lease(wait).Grant(ctx); return err })
		overHTTP := start(func() error { _, err := w.LeaseFor(ctx, wait, time.Hour, ""); return err })
		rig.Equal(t, "the waiters", w.status().Waiting, 2)
		cancel()
		rig.Equal(t, "the waiters", w.status().Waiting, 0)
		rig.Equal(t, "whether each failed", []bool{<-overPipe != nil, <-overHTTP != nil}, []bool{true, true})
	}, func(opts *broker.Options) { opts.Rules.Max = 1 })
}

func TestAGrantThatComesAfterItsClientHasGoneIsKeptOnlyIfItHasAKey(t *testing.T) {
	for key, kept := range map[string]int{"": 0, "job": 1} {
		run(t, func(t *testing.T, w *world) {
			resume := w.block("store.Commit")
			ctx, cancel := context.WithCancel(t.Context())
			request := start(func() error { _, err := w.LeaseFor(ctx, slotOnly, time.Hour, key); return err })
			cancel()
			resume()
			<-request
			rig.Equal(t, fmt.Sprintf("the leases, with the key %q", key), len(w.status().Leases), kept)
		})
	}
}

func TestTheMeterTimesARequestAndItsStart(t *testing.T) {
	run(t, func(t *testing.T, w *world) {
		time.AfterFunc(3*time.Second, w.block("allocator.Start"))
		w.take(withBrowser(""))
		rig.Equal(t, "the meter's calls", w.matching("meter."), []string{"meter.Started browser 3s <nil>", "meter.Answered true 3s true"})
	})
}

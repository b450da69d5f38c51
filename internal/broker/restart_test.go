package broker_test

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/offstage-dev/offstage/internal/broker"
	"github.com/offstage-dev/offstage/internal/browser"
	"github.com/offstage-dev/offstage/internal/lease"
	"github.com/offstage-dev/offstage/internal/testing/rig"
)

func TestCloseLeavesEverythingRunningForTheNextBroker(t *testing.T) {
	run(t, func(t *testing.T, w *world) {
		request := withBrowser("ada")
		request.Desktop = new(true)
		kept, dropped := w.takeFor(request, time.Hour), w.take(slotOnly)
		before, _ := w.gateway.route(kept.Lease)
		w.close()
		rig.Equal(t, "the running browsers", w.running(), 1)
		rig.Equal(t, "the desktops that were ended", w.count("desktops.Re"), 0)
		rig.Equal(t, "the parts that were closed", []int{w.count("allocator.Close"), w.count("desktops.Close")}, []int{1, 1})
		rig.Match(t, strings.Join(w.matching("gateway.Close"), "\n"), "restarting; connect again$")

		w.open()
		rig.Equal(t, "the handle that the allocator is told of", w.allocator.host.Known[0].Handle, before.Handle)
		restored, err := w.Inspect(t.Context(), lease.ID(kept.Lease))
		rig.Check(t, err)
		rig.Equal(t, "the restored lease's variables", restored.Env, kept.Env)
		after, _ := w.gateway.route(kept.Lease)
		rig.Equal(t, "the route's handle and port", []any{after.Handle, after.Port}, []any{before.Handle, 7000 + int(kept.Lease)})
		rig.Equal(t, "whether each lease has its folder", []bool{hasFolder(kept), hasFolder(dropped)}, []bool{true, false})
		rig.Equal(t, "the starts", w.count("allocator.Start"), 1)
	})
}

func TestCloseInterruptsTheWorkInFlightAndAnswersEveryCaller(t *testing.T) {
	run(t, func(t *testing.T, w *world) {
		idle, throwaway, viewed := w.take(withBrowser("grace")), w.take(withBrowser("")), w.take(withDesktop)
		_, viewing, err := w.View(t.Context(), broker.Subject{Lease: lease.ID(viewed.Lease)})
		rig.Check(t, err)
		for _, part := range []string{"allocator.St", "driver.Reset", "desktops.Prepare"} {
			w.block(part)
		}
		w.release(idle)
		w.release(throwaway)
		requests, b := []call{w.ask(withBrowser("ada")), w.ask(withDesktop)}, w.Broker

		rig.Equal(t, "the time to close", timeOf(w.close), 0)
		<-viewing.Done()
		for _, err := range []error{<-requests[0], <-requests[1], context.Cause(viewing), b.Ping()} {
			rig.Equal(t, "whether the error says that the broker is stopping", errors.Is(err, lease.ErrStopping), true)
		}
		// The reset failed only because of Close, so the browser must not be stopped as broken.
		rig.Equal(t, "the stops of the idle browser", w.count("allocator.Stop grace"), 0)
	})
}

func TestABrowserThatWasStartingAtCloseIsStoppedByTheNextBroker(t *testing.T) {
	run(t, func(t *testing.T, w *world) {
		resume := w.block("driver.FinishStart")
		w.ask(withBrowser("ada"))
		w.close()
		resume()
		rig.Equal(t, "the running browsers", w.running(), 1)
		w.open()
		time.Sleep(time.Minute)
		rig.Equal(t, "the running browsers", w.running(), 0)
	})
}

func TestAFailedOpenClosesThePartsThatItOpened(t *testing.T) {
	run(t, func(t *testing.T, w *world) {
		opts := w.opts
		opts.Allocator = func(browser.Host) (browser.Allocator, error) { return (*fakeAllocator)(nil), errInjected }
		_, err := broker.Open(opts)
		rig.Equal(t, "whether the error is the allocator's", errors.Is(err, errInjected), true)
		rig.Equal(t, "the pools that were closed", w.count("desktops.Close"), 1)
	})
}

func TestStopEndsEverything(t *testing.T) {
	run(t, func(t *testing.T, w *world) {
		w.takeFor(withBrowser("ada"), time.Hour)
		w.release(w.take(withBrowser("grace")))
		_, err := w.Stop(t.Context(), false)
		rig.Check(t, err)
		rig.Equal(t, "the running browsers", len(w.allocator.browsers()), 0)
		rig.Equal(t, "the calls to retire the desktops", w.count("desktops.Retire"), 1)
		w.close()
		rig.Equal(t, "the stored leases and browsers", len(w.stored().Leases)+len(w.stored().Surfaces), 0)
	})
}

func TestAStopThatRunsOutOfTimeSaysWhatIsLeft(t *testing.T) {
	run(t, func(t *testing.T, w *world) {
		grant := w.take(withBrowser("ada"))
		w.block("allocator.Stop")
		ctx, cancel := context.WithTimeout(t.Context(), 30*time.Second)
		defer cancel()
		_, err := w.Stop(ctx, false)
		rig.Match(t, fmt.Sprint(err), grant.Browser.Surface)
	})
}

package broker_test

import (
	"context"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/offstage-dev/offstage/internal/broker"
	"github.com/offstage-dev/offstage/internal/browser"
	"github.com/offstage-dev/offstage/internal/lease"
	"github.com/offstage-dev/offstage/internal/testing/rig"
	"github.com/offstage-dev/offstage/protocol"
)

func TestEachBrowserGetsTheDriverForItsSpecification(t *testing.T) {
	run(t, func(t *testing.T, w *world) {
		w.release(w.take(withBrowser("ada")))
		w.release(w.take(protocol.LeaseRequest{Browser: &protocol.BrowserRequest{Profile: "grace"}}))
		synctest.Wait()
		rig.Equal(t, "the headless driver's calls", w.matching("driver."),
			[]string{"driver.FinishStart ada", "driver.SaveCookies ada", "driver.Reset ada {Layout:true Clipboard:true}"})
		rig.Equal(t, "the headed driver's calls", w.matching("headed."),
			[]string{"headed.FinishStart grace", "headed.SaveCookies grace", "headed.Reset grace {Layout:true Clipboard:false}"})
	})
}

func TestAFixedBrowserKeepsItsLayoutAndClipboard(t *testing.T) {
	run(t, func(t *testing.T, w *world) {
		w.release(w.take(withBrowser("")))
		synctest.Wait()
		resets := slices.Concat(w.matching("driver.Reset"), w.matching("headed.Reset"))
		rig.Match(t, strings.Join(resets, "\n"), `^\S+ \w+ {Layout:false Clipboard:false}$`)
	}, func(opts *broker.Options) { opts.Rules.Fixed = true })
}

func TestTheDriversHandleAndWarningReachTheLease(t *testing.T) {
	run(t, func(t *testing.T, w *world) {
		request := withBrowser("")
		request.Browser.Locale = "de-DE"
		grant := w.take(request)
		route, _ := w.gateway.route(grant.Lease)
		socket := "fake://" + grant.Browser.Surface + "/socket"
		rig.Equal(t, "the route's socket", route.Socket, socket)
		rig.Equal(t, "the warnings", grant.Warnings, []string{socket + " has no de-DE"})
	})
}

func TestABrowserWhoseStartCannotBeFinishedIsStopped(t *testing.T) {
	run(t, func(t *testing.T, w *world) {
		w.fail("driver.FinishStart")
		refused(t, <-w.ask(withBrowser("ada")), protocol.StartFailed, "injected failure")
		rig.Equal(t, "the running browsers", w.running(), 0)
	})
}

func TestAStartThatHangsIsAbortedAtTheStartTimeout(t *testing.T) {
	run(t, func(t *testing.T, w *world) {
		w.block("allocator.Start")
		took := timeOf(func() { refused(t, <-w.ask(withBrowser("ada")), protocol.StartFailed, "--start-timeout") })
		rig.Equal(t, "the time to the refusal", took, startTimeout)
		rig.Equal(t, "the browsers in status", len(w.status().Surfaces), 0)
		rig.Equal(t, "the failures that the meter saw", w.count("meter.Started browser 2m0s the browser did not start"), 1)
	})
}

func TestAStopWaitsForAnAbortedStartAndGetsItsHandle(t *testing.T) {
	run(t, func(t *testing.T, w *world) {
		w.inject("allocator.Start", func(ctx context.Context) error {
			<-ctx.Done()
			time.Sleep(5 * time.Second) // it is too late to abort, so the browser starts after all
			return nil
		})
		request := w.ask(withBrowser("ada"))
		end := start(func() error {
			return w.End(t.Context(), protocol.EndRequest{Surface: string(w.stored().Surfaces[0].ID)})
		})
		time.Sleep(4 * time.Second)
		rig.Equal(t, "the stops during the start", w.count("allocator.Stop"), 0)

		repair := w.fail("allocator.Stop") // the retry needs the handle too
		time.Sleep(time.Second)
		rig.Equal(t, "the stops, and the running browsers", []int{w.count("allocator.Stop"), w.running()}, []int{1, 1})
		repair()
		time.Sleep(time.Minute)
		rig.Equal(t, "the stops, with their handles", w.matching("allocator.Stop"), []string{"allocator.Stop ada ref", "allocator.Stop ada ref"})
		rig.Equal(t, "the running browsers", w.running(), 0)
		rig.Equal(t, "whether the request and the end are answered", []bool{request.answered(), end.answered()}, []bool{true, true})
	})
}

func TestAStopThatHangsIsTriedAgain(t *testing.T) {
	run(t, func(t *testing.T, w *world) {
		grant := w.take(withBrowser(""))
		remove := w.inject("allocator.Stop", func(ctx context.Context) error { <-ctx.Done(); return ctx.Err() })
		w.release(grant)
		rig.Equal(t, "the stops, and the running browsers", []int{w.count("allocator.Stop"), w.running()}, []int{1, 1})
		remove()
		time.Sleep(2 * time.Minute)
		rig.Equal(t, "the running browsers", w.running(), 0)
	})
}

func TestClientsAndViewersAreCutOffBeforeABrowserIsReset(t *testing.T) {
	for reason, end := range map[string]func(*world, protocol.Grant){
		"released":     func(w *world, g protocol.Grant) { w.release(g) },
		"disconnected": func(w *world, _ protocol.Grant) { w.client.Close() },
		"ended by request": func(w *world, g protocol.Grant) {
			rig.Check(w.t, w.End(w.t.Context(), protocol.EndRequest{Lease: g.Lease}))
		},
	} {
		t.Run(reason, func(t *testing.T) {
			run(t, func(t *testing.T, w *world) {
				grant := w.take(withBrowser("ada"))
				_, viewing, err := w.View(t.Context(), broker.Subject{Lease: lease.ID(grant.Lease)})
				rig.Check(t, err)
				w.inject("driver.Reset", func(context.Context) error {
					if _, open := w.gateway.route(grant.Lease); open || viewing.Err() == nil {
						t.Errorf("at the reset, the route is open: %t, and the viewer is open: %t", open, viewing.Err() == nil)
					}
					return nil
				})
				end(w, grant)
				rig.Equal(t, "the resets", w.count("driver.Reset"), 1)
				rig.Match(t, w.matching("gateway.Close")[0], reason)
				refused(t, context.Cause(viewing), protocol.NoLease, reason)
			})
		})
	}
}

func TestAReleaseWaitsForTheCookiesButNotForTheReset(t *testing.T) {
	run(t, func(t *testing.T, w *world) {
		grant := w.take(withBrowser("ada"))
		saved, reset := w.block("driver.SaveCookies"), w.block("driver.Reset")
		release := start(func() error { return w.client.Release(t.Context(), lease.ID(grant.Lease)) })
		rig.Equal(t, "whether the release is answered during the save", release.answered(), false)
		rig.Equal(t, "the resets during the save", w.count("driver.Reset"), 0)
		saved()
		rig.Equal(t, "whether the release is answered during the reset", release.answered(), true)
		rig.Check(t, <-release)

		next := w.ask(withBrowser("ada"))
		rig.Equal(t, "whether the browser is lent during the reset", next.answered(), false)
		reset()
		rig.Check(t, <-next)
	})
}

func TestAReleaseGivesUpOnCookiesThatAreNeverSaved(t *testing.T) {
	run(t, func(t *testing.T, w *world) {
		grant := w.take(withBrowser("ada"))
		w.block("driver.SaveCookies")
		rig.Equal(t, "the time to release", timeOf(func() { w.release(grant) }), 4*time.Second)
	})
}

func TestARetainedBrowserIsLentEvenIfItCannotBeRecovered(t *testing.T) {
	run(t, func(t *testing.T, w *world) {
		request := withBrowser("ada")
		request.Browser.Retain = true
		first := w.take(request)
		w.release(first)
		w.fail("driver.Recover")
		rig.Equal(t, "the next holder's browser", w.take(request).Browser.Surface, first.Browser.Surface)
		rig.Equal(t, "the recoveries and resets", []int{w.count("driver.Recover"), w.count("driver.Reset")}, []int{1, 0})
	})
}

func TestADeathThatTheAllocatorReportsEndsTheLease(t *testing.T) {
	run(t, func(t *testing.T, w *world) {
		grant := w.take(withBrowser("ada"))
		w.allocator.host.Died(grant.Browser.Surface, errInjected)
		rig.Equal(t, "whether the lease is live", w.isLive(grant), false)
		rig.Equal(t, "the routes that were closed", w.count("gateway.Close"), 1)
	})
}

func TestASweepStopsAnOrphanByItsListedHandle(t *testing.T) {
	run(t, func(t *testing.T, w *world) {
		grant := w.take(withBrowser("ada"))
		w.allocator.running.Store("orphan", browser.Surface{ID: "orphan", Handle: browser.Handle{Ref: "listed"}})
		time.Sleep(time.Minute)
		rig.Equal(t, "the stops, with their handles", w.matching("allocator.Stop"), []string{"allocator.Stop throwaway listed"})
		rig.Equal(t, "the running browsers", w.running(), 1)

		w.allocator.running.Clear()
		w.fail("allocator.List")
		time.Sleep(time.Minute)
		rig.Equal(t, "whether a lease outlives a failed listing", w.isLive(grant), true)
	})
}

func TestAHostedLeaseLastsWhileItHasACDPClient(t *testing.T) {
	run(t, func(t *testing.T, w *world) {
		hosted, err := w.Host(t.Context(), withBrowser("ada"), "run", "")
		rig.Check(t, err)
		route, _ := w.gateway.route(hosted.Lease)
		leave := route.Visit()
		time.Sleep(3 * idleTTL)
		rig.Equal(t, "whether the lease is live with a client", w.isLive(hosted.Grant), true)
		leave()
		time.Sleep(idleTTL)
		rig.Equal(t, "whether the lease is live without one", w.isLive(hosted.Grant), false)
	})
}

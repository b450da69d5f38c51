package broker_test

import (
	"context"
	"fmt"
	"testing"
	"time"

	"github.com/offstage-dev/offstage/internal/broker"
	"github.com/offstage-dev/offstage/internal/browser"
	"github.com/offstage-dev/offstage/internal/shim/control"
	"github.com/offstage-dev/offstage/internal/testing/rig"
)

// checkingAllocator can see that a browser is frozen, as the local allocator can.
type checkingAllocator struct{ *fakeAllocator }

func (a checkingAllocator) Frozen(surface string) error {
	return a.call(context.Background(), "allocator.Frozen", surface+".")
}

func seesFrozenBrowsers(opts *broker.Options) {
	open := opts.Allocator
	opts.Allocator = func(host browser.Host) (browser.Allocator, error) {
		allocator, err := open(host)
		return checkingAllocator{allocator.(*fakeAllocator)}, err
	}
}

func TestASlowBrowserIsKeptAndAHungOneIsReplaced(t *testing.T) {
	for _, c := range []struct {
		call  string
		local bool
		limit time.Duration
	}{
		{"driver.Check", false, 10 * time.Second},
		{"driver.Check", true, 30 * time.Second},
		{"driver.Reset", false, 30 * time.Second},
		{"driver.Reset", true, 30 * time.Second},
	} {
		for _, needs := range []time.Duration{c.limit - time.Second, time.Hour} {
			t.Run(fmt.Sprintf("%s local=%t needs=%s", c.call, c.local, needs), func(t *testing.T) {
				run(t, func(t *testing.T, w *world) {
					first := w.take(withBrowser("ada"))
					w.inject(c.call, func(ctx context.Context) error {
						control.Pause(ctx, needs) // an attempt that is interrupted makes no progress for the next one
						return ctx.Err()
					})
					w.release(first)
					if c.call == "driver.Check" {
						time.Sleep(time.Minute)
					}
					var next string
					took := timeOf(func() { next = w.take(withBrowser("ada")).Browser.Surface })
					rig.Equal(t, "whether the browser was kept", next == first.Browser.Surface, needs < c.limit)
					rig.Equal(t, "the wait", took, min(needs, c.limit))
					rig.Equal(t, "the running browsers", w.running(), 1)
				}, func(opts *broker.Options) {
					if c.local {
						seesFrozenBrowsers(opts)
					}
				})
			})
		}
	}
}

func TestABrowserThatFreezesDuringItsResetIsReplacedAtOnce(t *testing.T) {
	run(t, func(t *testing.T, w *world) {
		first := w.take(withBrowser("ada"))
		w.block("driver.Reset")
		w.release(first)
		rig.Equal(t, "the resets", w.count("driver.Reset"), 1)
		w.inject("allocator.Frozen "+first.Browser.Surface+".", func(context.Context) error { return control.ErrFrozen })
		var next string
		rig.Equal(t, "the wait", timeOf(func() { next = w.take(withBrowser("ada")).Browser.Surface }), 500*time.Millisecond)
		rig.Equal(t, "whether the browser was kept", next == first.Browser.Surface, false)
	}, seesFrozenBrowsers)
}

func TestAResetThatFailsIsTriedOnceMore(t *testing.T) {
	for failures, kept := range map[int]bool{1: true, 2: false} {
		run(t, func(t *testing.T, w *world) {
			first := w.take(withBrowser("ada"))
			w.inject("driver.Reset", func(context.Context) error {
				if len(w.matching("driver.Reset")) <= failures {
					return errInjected
				}
				return nil
			})
			w.release(first)
			rig.Equal(t, "whether the browser was kept", w.take(withBrowser("ada")).Browser.Surface == first.Browser.Surface, kept)
		})
	}
}

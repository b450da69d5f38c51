package broker_test

import (
	"context"
	"errors"
	"testing"
	"testing/synctest"

	"github.com/offstage-dev/offstage/internal/lease"
	"github.com/offstage-dev/offstage/internal/testing/rig"
)

// halfEnded is a context at the moment when it has closed its channel, and has not yet run its AfterFunc functions.
type halfEnded struct{ context.Context }

func (halfEnded) Value(any) any                { return nil }
func (halfEnded) AfterFunc(func()) func() bool { return func() bool { return true } }

func TestAClientThatGivesUpOnAParkedBrowserLeavesTheQueue(t *testing.T) {
	run(t, func(t *testing.T, w *world) {
		for range 3 {
			w.take(withBrowser(""))
		}
		request := withBrowser("ada")
		request.Browser.OnDemand = true
		parked := w.take(request)
		ctx, giveUp := context.WithCancel(t.Context())
		use := start(func() error {
			_, err := w.UseBrowser(halfEnded{ctx}, lease.ID(parked.Lease))
			return err
		})
		synctest.Wait()
		rig.Equal(t, "the waiters", len(w.status().Waiters), 1)
		giveUp()
		rig.Equal(t, "whether the wait was cancelled", errors.Is(<-use, context.Canceled), true)
		rig.Equal(t, "the waiters afterwards", len(w.status().Waiters), 0)
	})
}

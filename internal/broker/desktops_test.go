package broker_test

import (
	"context"
	"errors"
	"testing"
	"time"

	"github.com/offstage-dev/offstage/internal/broker"
	"github.com/offstage-dev/offstage/internal/testing/rig"
	"github.com/offstage-dev/offstage/protocol"
)

func TestADesktopThatHangsIsRefusedAtTheStartTimeout(t *testing.T) {
	run(t, func(t *testing.T, w *world) {
		w.block("desktops.Prepare")
		took := timeOf(func() { refused(t, <-w.ask(withDesktop), protocol.Desktop, "--start-timeout") })
		rig.Equal(t, "the time to the refusal", took, startTimeout)
	})
}

func TestASystemWithoutDesktopsRefusesThemAsUnsupported(t *testing.T) {
	run(t, func(t *testing.T, w *world) {
		w.inject("desktops.Prepare", func(context.Context) error { return errors.ErrUnsupported })
		refused(t, <-w.ask(withDesktop), protocol.Unsupported, "")
	})
}

func TestADesktopWithWindowsIsDirtyUntilItIsCleared(t *testing.T) {
	run(t, func(t *testing.T, w *world) {
		grant := w.take(withDesktop)
		rig.Equal(t, "the lease's display", grant.Env["DISPLAY"], "display of d1")
		w.desktops.openWindow("d1")
		w.release(grant)
		slot := w.status().Slots[0]
		rig.Equal(t, "the slot's state and windows", []any{slot.State, slot.Windows}, []any{protocol.SlotDirty, 1})

		_, viewing, err := w.View(t.Context(), broker.Subject{Slot: 1})
		rig.Check(t, err)
		rig.Check(t, w.End(t.Context(), protocol.EndRequest{Slot: 1}))
		rig.Equal(t, "the next lease's slot", w.take(withDesktop).Slot, 1)
		refused(t, context.Cause(viewing), protocol.NoLease, "")
	})
}

func TestALeaseThatAskedToClearLeavesNoDirtyDesktop(t *testing.T) {
	run(t, func(t *testing.T, w *world) {
		grant := w.take(protocol.LeaseRequest{Clear: true})
		w.desktops.openWindow("d1")
		w.release(grant)
		rig.Equal(t, "the next lease's slot", w.take(withDesktop).Slot, 1)
	})
}

func TestADirtyDesktopThatCannotBeWatchedIsRetriedOnceASecond(t *testing.T) {
	run(t, func(t *testing.T, w *world) {
		grant := w.take(withDesktop)
		w.desktops.openWindow("d1")
		w.inject("desktops.AwaitEmpty", func(context.Context) error {
			time.Sleep(time.Millisecond) // without this, a busy loop would stop the clock and hang the test
			return errInjected
		})
		w.release(grant)
		time.Sleep(10 * time.Second)
		rig.Equal(t, "the attempts", w.count("desktops.AwaitEmpty"), 10)
	})
}

func TestAFreeDesktopThatDiesIsReplaced(t *testing.T) {
	run(t, func(t *testing.T, w *world) {
		w.release(w.take(withDesktop))
		before := w.count("desktops.Prepare d1")
		w.desktops.lost("d1", errInjected)
		rig.Equal(t, "the preparations", w.count("desktops.Prepare d1"), before+1)
	})
}

func TestStatusDoesNotWaitLongForAStuckDesktop(t *testing.T) {
	run(t, func(t *testing.T, w *world) {
		w.take(withDesktop)
		w.take(withDesktop)
		w.desktops.openWindow("d2")
		w.block("desktops.Windows d1")
		took := timeOf(func() { rig.Equal(t, "the other desktop's windows", w.status().Slots[1].Windows, 1) })
		rig.Equal(t, "the time for status", took, 2*time.Second)
	})
}

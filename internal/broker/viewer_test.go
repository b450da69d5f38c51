package broker_test

import (
	"context"
	"testing"
	"time"

	"github.com/offstage-dev/offstage/internal/broker"
	"github.com/offstage-dev/offstage/internal/lease"
	"github.com/offstage-dev/offstage/internal/testing/rig"
	"github.com/offstage-dev/offstage/protocol"
)

func TestAPictureShowsALeasesBrowserUnlessItsDesktopIsAskedFor(t *testing.T) {
	run(t, func(t *testing.T, w *world) {
		request := withBrowser("ada")
		request.Desktop = new(true)
		id := lease.ID(w.take(request).Lease)
		for want, subject := range map[string]broker.Subject{"browser ada": {Lease: id}, "desktop d1": {Lease: id, Desktop: true}} {
			picture, err := w.Picture(t.Context(), subject, 0)
			rig.Check(t, err)
			rig.Equal(t, "the picture", string(picture), want)
		}
	})
}

func TestASubjectWithNothingToShowIsRefused(t *testing.T) {
	run(t, func(t *testing.T, w *world) {
		browserOnly, slot := w.take(withBrowser("ada")), w.take(slotOnly)
		for _, c := range []struct {
			subject broker.Subject
			code    protocol.Code
			says    string
		}{
			{broker.Subject{Lease: 99}, protocol.NoLease, "99"},
			{broker.Subject{Lease: lease.ID(slot.Lease)}, protocol.BadRequest, "nothing to see"},
			{broker.Subject{Lease: lease.ID(browserOnly.Lease), Desktop: true}, protocol.BadRequest, "only a browser"},
			{broker.Subject{Slot: slot.Slot}, protocol.NoLease, "not dirty"},
			{broker.Subject{Surface: lease.SurfaceID(browserOnly.Browser.Surface)}, protocol.NoLease, "no idle browser"},
		} {
			_, _, err := w.View(t.Context(), c.subject)
			refused(t, err, c.code, c.says)
		}
	})
}

func TestAViewerOfAnIdleBrowserIsCutOffBeforeTheBrowserIsLent(t *testing.T) {
	run(t, func(t *testing.T, w *world) {
		grant := w.take(withBrowser("ada"))
		w.release(grant)
		time.Sleep(time.Minute)
		_, viewing, err := w.View(t.Context(), broker.Subject{Surface: lease.SurfaceID(grant.Browser.Surface)})
		rig.Check(t, err)
		w.release(w.take(withBrowser("grace")))
		rig.Check(t, viewing.Err()) // another browser's lease does not concern the viewer
		w.take(withBrowser("ada"))
		refused(t, context.Cause(viewing), protocol.NoLease, grant.Browser.Surface)
	})
}

func TestAPictureIsWithheldIfItsLeaseEndsMeanwhile(t *testing.T) {
	run(t, func(t *testing.T, w *world) {
		grant := w.take(withBrowser("ada"))
		w.inject("driver.Picture", func(context.Context) error {
			w.release(grant)
			return nil
		})
		picture, err := w.Picture(t.Context(), broker.Subject{Lease: lease.ID(grant.Lease)}, 0)
		refused(t, err, protocol.NoLease, "released")
		rig.Equal(t, "the picture", string(picture), "")
	})
}

func TestAPictureThatNeverComesTimesOut(t *testing.T) {
	run(t, func(t *testing.T, w *world) {
		w.block("desktops.Picture")
		_, err := w.Picture(t.Context(), broker.Subject{Lease: lease.ID(w.take(withDesktop).Lease)}, 0)
		refused(t, err, protocol.Unavailable, "no picture came within 20s")
	})
}

func TestAnIdleBrowserStaysWhileAPersonIsInControl(t *testing.T) {
	run(t, func(t *testing.T, w *world) {
		grant := w.take(withBrowser("ada"))
		w.release(grant)
		viewer, viewing, err := w.View(t.Context(), broker.Subject{Surface: lease.SurfaceID(grant.Browser.Surface)})
		rig.Check(t, err)
		handBack := viewer.Control()
		time.Sleep(24 * time.Hour)
		rig.Check(t, viewing.Err())
		handBack()
		<-viewing.Done()
		refused(t, context.Cause(viewing), protocol.NoLease, "idle_ttl")
	})
}

//go:build linux

package watching

import (
	"fmt"
	"testing"

	"github.com/offstage-dev/offstage/internal/testing/rig"
	"github.com/offstage-dev/offstage/protocol"
)

func TestOnlyAPersonsChoiceWakesAParkedBrowser(t *testing.T) {
	w := newWorld(t, "--browsers", 1, "--park-after", "100ms")
	plain := protocol.BrowserRequest{Headless: true}
	grant, _ := w.Lease(protocol.LeaseRequest{Tag: "agent", Browser: &protocol.BrowserRequest{Headless: true, OnDemand: true}})
	w.tabAt(grant.Browser.CDPURL).show(filled(teal))
	blocker := w.browser("blocker", plain, filled(orange))
	u := w.signedIn()
	u.reads(card(grant.Lease), "Parked until it is next used")
	u.sees(card(blocker.Lease)+" img", orange)
	rig.Equal(t, "pictures of the parked browser",
		u.eval(fmt.Sprintf(`performance.getEntriesByType("resource").filter(r => r.name.endsWith("picture/lease-%d")).length`, grant.Lease)), "0")

	u.click(card(grant.Lease) + " .screen")
	u.reads("#stage", "Waiting for a browser")
	u.click("#leave")
	w.AwaitWaiters(0)
	u.click(card(grant.Lease) + " .screen")
	w.AwaitWaiters(1)
	blocker.release()
	u.reads("#mode", "Watching")
	u.sees("#stage canvas", teal)

	// A waiter that outlasts --park-after many times over does not get a browser that a person controls.
	u.takeOver()
	_, err := w.Client().Lease(w.Context(), protocol.LeaseRequest{Browser: &plain, WaitMS: 1000})
	rig.Match(t, fmt.Sprint(err), "wait-timeout")
	u.press("F8")
	blocker = w.browser("blocker", plain, "")
	u.reads("#stage", "This browser is parked")
	blocker.release()
	u.reads("#events", fmt.Sprintf("lease %d (blocker) ended", blocker.Lease))
	rig.Match(t, w.closeOf(w.dial(fmt.Sprint("lease-", grant.Lease))), `StatusCode\(4002\)`)
	rig.Equal(t, "the browser is still parked", w.Status().BrowserLeases[0].Parked, true)
	u.reads("#mode", "Parked")

	w.tabAt(grant.Browser.CDPURL)
	u.reads("#mode", "Watching")
	u.sees("#stage canvas", teal)
}

func TestALeaseWithAParkedBrowserShowsItsDesktop(t *testing.T) {
	w := newWorld(t)
	needVNC(t)
	lease := w.Must("offstage", "run", "--detach", "--screen", "640x480", "--headless", "--on-demand", "--", xterm(orange, "sleep 999"))
	u := w.signedIn()
	u.reads(card(lease), "Parked")
	u.sees(card(lease)+" img", orange)
	u.watch(card(lease))
	u.sees("#stage canvas", orange)
	rig.Equal(t, "browsers while the desktop is watched", len(w.Status().Surfaces), 0)
	u.click("#other")
	u.reads(".tabs", "about:blank")
}

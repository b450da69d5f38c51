//go:build linux

package pdpp

import (
	"context"
	"fmt"
	"net/http"
	"strings"
	"testing"

	"github.com/offstage-dev/offstage/internal/browser/devtools"
	"github.com/offstage-dev/offstage/internal/testing/rig"
	"github.com/offstage-dev/offstage/protocol"
)

func TestARunFromStartToEnd(t *testing.T) {
	h := newHost(t)
	rig.Equal(t, "env", h.Must("offstage", "env", "--pdpp"), fmt.Sprintf(
		"export PDPP_BROWSER_SURFACE_MODE=host\nexport PDPP_BROWSER_SURFACE_HOST_ENDPOINT=%s\nexport PDPP_BROWSER_SURFACE_HOST_TOKEN=%s", h.URL, h.Token))
	first := h.lease(acquireBody("r1", "ada"))
	rig.Match(t, first.URL, `^http://127\.0\.0\.1:\d+$`)
	rig.Check(t, h.probe(first))
	// A connector clears old tabs like this before it attaches.
	_, opened := rig.Fetch(h.Context(), http.DefaultClient, "PUT", first.URL+"/json/new?about:blank", "")
	tab := rig.Match(t, opened, `"ws`+strings.TrimPrefix(first.URL, "http")+`/devtools/page/(\w+)"`)[1]
	status, _ := rig.Fetch(h.Context(), http.DefaultClient, "GET", first.URL+"/json/close/"+tab, "")
	rig.Equal(t, "the status of a close", status, http.StatusOK)
	rig.Await(t, "the tab to close", func() bool {
		_, listing := rig.Fetch(h.Context(), http.DefaultClient, "GET", first.URL+"/json", "")
		return strings.Contains(listing, `"page"`) && !strings.Contains(listing, tab)
	})
	h.LogIn(first.URL, "ada")
	rig.Equal(t, "a repeat", h.lease(acquireBody("r1", "ada")), first)
	h.refuses(409, "surface_start_failed", acquire, acquireBody("r1", "grace"))
	h.refuses(409, "browser_profile_in_use", acquire, acquireBody("r2", "ada"))
	h.refuses(409, "browser_reveal_failed", acquire+"/"+first.ID+"/reveal", "")

	h.remove(204, "runs/r1")
	rig.Equal(t, "surfaces once the DELETE is answered", len(h.Status().Surfaces), 0)
	h.Expect(404, acquire+"/"+first.ID+"/reveal", "")
	other := h.lease(acquireBody("r3", "grace"))
	rig.Equal(t, "another connection's login", h.User(other.URL), "")
	if h.probe(first) == nil {
		t.Fatal("the old cdp_url leads to a browser")
	}
	rig.Equal(t, "the next run's login", h.User(h.lease(acquireBody("r2", "ada")).URL), "ada")
}

func TestOnlyTheRunsRouteBarsARun(t *testing.T) {
	h := newHost(t)
	first := h.lease(acquireBody("..", "."))
	h.remove(204, "leases/"+first.ID)
	second := h.lease(acquireBody("..", "."))
	h.remove(204, "leases/"+first.ID)
	h.remove(204, "leases/never-given")
	rig.Check(t, h.probe(second))

	h.remove(204, "runs/never-seen")
	h.KillBroker()
	h.Broker("--spares", 0)
	h.refuses(409, "surface_start_failed", acquire, acquireBody("never-seen", "ada"))
	rig.Equal(t, "a repeat after the crash", h.lease(acquireBody("..", ".")), second)
	rig.Check(t, h.probe(second))
}

func TestALaunchOutlivesItsPOST(t *testing.T) {
	h, openGate := newSlowHost(t)
	ctx, hangUp := context.WithCancel(t.Context())
	dropped := make(chan struct{})
	go func() { h.Try(ctx, acquire, acquireBody("r", "ada")); close(dropped) }()
	h.awaitSurfaces(1)
	launching := h.Status().Surfaces[0].Surface
	hangUp()
	<-dropped
	h.remove(204, "runs/unrelated") // a slow launch must not delay this
	openGate()
	rig.Check(t, h.probe(h.lease(acquireBody("r", "ada"))))
	rig.Equal(t, "the browser that the repeat got", h.Status().BrowserLeases[0].Surface, launching)
}

func TestAPOSTAtTheCapKeepsItsPlaceAfterHangingUp(t *testing.T) {
	h, _ := newSlowHost(t, "--browsers", "1")
	post := func(run string) (hangUp func()) {
		ctx, cancel := context.WithCancel(t.Context())
		dropped := make(chan struct{})
		go func() { h.Try(ctx, acquire, acquireBody(run, run)); close(dropped) }()
		return func() { cancel(); <-dropped }
	}
	post("first")
	h.awaitSurfaces(1)
	hangUp := post("second")
	h.AwaitWaiters(1)
	post("third")
	h.AwaitWaiters(2)
	abandon := post("abandoned")
	h.AwaitWaiters(3)

	hangUp()
	abandon()
	rig.Equal(t, "the waiters between a POST and its repeat", len(h.Status().Waiters), 3)
	post("second")
	h.AwaitWaiters(2) // so the second request has timed out too
	h.remove(204, "runs/first")
	rig.Equal(t, "who still waits", h.AwaitWaiters(1)[0].Tag, "pdpp run third")
}

func TestAReleaseOvertakesItsLaunch(t *testing.T) {
	h, openGate := newSlowHost(t)
	answered := make(chan int)
	go func() { status, _ := h.Try(t.Context(), acquire, acquireBody("r", "ada")); answered <- status }()
	h.awaitSurfaces(1)
	h.remove(204, "runs/r")
	rig.Equal(t, "the POST's status", <-answered, 409)
	openGate()
	h.refuses(409, "surface_start_failed", acquire, acquireBody("r", "ada"))
	rig.Equal(t, "surfaces", len(h.Status().Surfaces), 0)
}

func TestASpentBudgetLeavesNoBrowser(t *testing.T) {
	h, _ := newSlowHost(t)
	h.refuses(503, "surface_start_timeout", acquire, acquireBody("r", "ada", `"acquire_timeout_ms": 200`))
	h.awaitSurfaces(0)
}

func TestACrashedRuntimeLeaksNothing(t *testing.T) {
	h := newHost(t, "--idle-ttl", "3s")
	driven := h.lease(acquireBody("alive", "ada"))
	conn, err := devtools.Dial(h.Context(), driven.URL)
	rig.Check(t, err)
	h.lease(acquireBody("crashed", "grace"))
	h.awaitSurfaces(1)
	rig.Check(t, conn.Check(h.Context()))
	conn.Close()
	h.awaitSurfaces(0)
}

func TestARepeatNeverGetsADeadBrowser(t *testing.T) {
	h := newHost(t)
	dead := h.lease(acquireBody("r", "ada"))
	for pid, command := range h.Processes() {
		if strings.Contains(command, "--remote-debugging-pipe") && !strings.Contains(command, "--type=") {
			rig.Kill(pid)
		}
	}
	h.AwaitStatus("the lease to fail", func(s protocol.Status) bool { return len(s.BrowserLeases) == 0 })
	fresh := h.lease(acquireBody("r", "ada"))
	rig.Check(t, h.probe(fresh))
	rig.Equal(t, "the same URL", fresh.URL == dead.URL, false)
}

func TestALegacyProfileIsMigratedOnceAndCanBeErased(t *testing.T) {
	h := newHost(t)
	const early, migrate = `{"run_id": "%s", "connector_id": "github", "headless": true}`, `"migrate_connector_profile": true`
	h.LogIn(h.lease(fmt.Sprintf(early, "r1")).URL, "ada")
	h.refuses(409, "surface_start_failed", acquire, acquireBody("r1", "at-odds", migrate))
	h.remove(204, "runs/r1")
	h.refuses(409, "surface_start_failed", acquire, acquireBody("r1", "barred", migrate))
	rig.Equal(t, "the migrated login", h.User(h.lease(acquireBody("r2", "first", migrate)).URL), "ada")
	rig.Equal(t, "a second heir's login", h.User(h.lease(acquireBody("r3", "second", migrate)).URL), "")
	h.refuses(409, "profile_in_use", "DELETE /browser-surface/profiles/github/first", "")
	h.remove(204, "runs/r2")

	h.LogIn(h.lease(fmt.Sprintf(early, "r4")).URL, "grace")
	h.remove(204, "runs/r4")
	rig.Equal(t, "a login that a migration must not replace", h.User(h.lease(acquireBody("r5", "first", migrate)).URL), "ada")
	h.remove(204, "runs/r5")
	h.remove(204, "profiles/github/first")
	h.remove(404, "profiles/github/first")
	h.remove(204, "profiles/github/first?legacy=remove")
	h.remove(404, "profiles/github/first?legacy=remove")
}

//go:build linux

// Package allocators runs one suite against every allocator, each with its real service. Each allocator has a file here
// that describes it as a [kind] and calls [conform].
package allocators

import (
	"context"
	"encoding/json"
	"io"
	"net/http"
	"strings"
	"testing"

	"github.com/offstage-dev/offstage/client"
	"github.com/offstage-dev/offstage/internal/browser/devtools"
	"github.com/offstage-dev/offstage/internal/testing/rig"
	"github.com/offstage-dev/offstage/protocol"
)

func TestMain(m *testing.M) { rig.Main(m) }

// kind is what the suite needs to know of an allocator.
type kind struct {
	// setUp creates the service from which one test's broker gets its browsers.
	setUp func(t *testing.T, r *rig.Rig) backend
	// These mark the features that the allocator must refuse as unsupported: --copy, profile login, and profile ls and
	// rm.
	noCopy, noLogin, noProfileList bool
	// noModes means that the broker cannot choose whether a browser is headless.
	noModes bool
	// noOptions says that somebody else starts the browsers, so a request cannot choose their time zone and the like.
	noOptions bool
	// fixed says that there is one browser, which is never stopped.
	fixed bool
}

// backend is the service behind one test's allocator. Its functions bypass the broker.
type backend struct {
	// flags are the flags that make a broker use this backend.
	flags []string
	// browsers returns how many browsers exist.
	browsers func() int
	// kill ends the only browser without telling the broker. A fixed browser is restarted afterwards.
	kill func()
}

// world is one test's broker and backend.
type world struct {
	*rig.Rig
	kind
	backend
	t *testing.T
}

func newWorld(t *testing.T, k kind) *world {
	t.Helper()
	r := rig.New(t)
	return &world{Rig: r, kind: k, backend: k.setUp(t, r), t: t}
}

// start starts a broker that makes no spares, unless flags say otherwise.
func (w *world) start(flags ...any) {
	w.t.Helper()
	w.Broker(append([]any{"--spares", 0, w.flags}, flags...)...)
}

// loan is a browser's lease, kept by a connection of its own.
type loan struct {
	protocol.Grant
	w    *world
	conn *client.Client
}

func headless(profile string) protocol.LeaseRequest {
	return protocol.LeaseRequest{Wait: true, Browser: &protocol.BrowserRequest{Profile: profile, Headless: true}}
}

// take leases a profile's headless browser, or a throwaway if profile is "".
func (w *world) take(profile string) loan {
	w.t.Helper()
	return w.takeAs(headless(profile))
}

func (w *world) takeAs(request protocol.LeaseRequest) loan {
	w.t.Helper()
	grant, conn := w.Lease(request)
	return loan{Grant: grant, w: w, conn: conn}
}

// refusal sends a request that must fail, and returns the error's message.
func (w *world) refusal(request protocol.LeaseRequest) string {
	w.t.Helper()
	grant, err := w.Client().Lease(w.Context(), request)
	if err == nil {
		w.t.Fatalf("the request was granted, as lease %d", grant.Lease)
	}
	return err.Error()
}

func (l loan) release() {
	l.w.t.Helper()
	rig.Check(l.w.t, l.conn.Release(l.w.Context(), l.Lease))
}

func (w *world) do(b *protocol.Browser, action func(*devtools.Conn, context.Context) error) {
	w.t.Helper()
	rig.Check(w.t, devtools.With(w.Context(), b.CDPURL, action))
}

// answers reports whether a browser responds at a lease's URL.
func (w *world) answers(b *protocol.Browser) bool {
	return devtools.With(w.Context(), b.CDPURL, (*devtools.Conn).Check) == nil
}

// tabs returns the URL of each of a browser's tabs.
func (w *world) tabs(b *protocol.Browser) (urls []string) {
	w.t.Helper()
	w.do(b, func(c *devtools.Conn, ctx context.Context) error {
		tabs, err := c.Tabs(ctx)
		for _, tab := range tabs {
			urls = append(urls, tab.URL)
		}
		return err
	})
	return urls
}

// evaluate loads a page in a new tab, runs a script in it, and returns the result.
func (w *world) evaluate(b *protocol.Browser, url, script string) string {
	w.t.Helper()
	var reply struct{ Result struct{ Value string } }
	w.do(b, func(c *devtools.Conn, ctx context.Context) error {
		tab, err := c.NewTab(ctx)
		rig.Check(w.t, err)
		var attached struct{ SessionID string }
		rig.Check(w.t, c.Call(ctx, "Target.attachToTarget", devtools.Params{"targetId": tab, "flatten": true}, &attached))
		rig.Check(w.t, c.CallIn(ctx, attached.SessionID, "Page.navigate", devtools.Params{"url": url}, nil))
		rig.Await(w.t, "the page to load", func() bool {
			loaded := `location.href != "about:blank" && document.readyState == "complete" ? ` + script + ` : ""`
			return c.CallIn(ctx, attached.SessionID, "Runtime.evaluate", devtools.Params{"expression": loaded}, &reply) == nil && reply.Result.Value != ""
		})
		return nil
	})
	return reply.Result.Value
}

// awaitBrowsers waits until the broker and the backend both have n browsers.
func (w *world) awaitBrowsers(n int) {
	w.t.Helper()
	w.AwaitStatus("the number of surfaces to change", func(s protocol.Status) bool { return len(s.Surfaces) == n })
	rig.Await(w.t, "the number of browsers to change", func() bool { return w.browsers() == n })
}

// stopIdle stops the idle browsers, once they have been reset.
func (w *world) stopIdle() {
	w.t.Helper()
	w.AwaitStatus("the idle browsers to stop", func(s protocol.Status) bool {
		w.Must("offstage", "end", "--idle")
		return len(s.Surfaces) == len(s.BrowserLeases)
	})
}

// takeFor leases a browser over HTTP for ten minutes, so that the lease outlives its broker.
func (w *world) takeFor(profile string) protocol.Grant {
	w.t.Helper()
	var site protocol.HTTP
	rig.Check(w.t, w.Client().Call(w.Context(), "http", nil, &site))
	body, _ := json.Marshal(map[string]any{"browser": headless(profile).Browser, "wait": true, "ttl_ms": 600_000})
	request, err := http.NewRequestWithContext(w.Context(), http.MethodPost, site.URL+"/v1/leases", strings.NewReader(string(body)))
	rig.Check(w.t, err)
	request.Header.Set("Authorization", "Bearer "+site.Token)
	response, err := http.DefaultClient.Do(request)
	rig.Check(w.t, err)
	defer response.Body.Close()
	reply, _ := io.ReadAll(response.Body)
	grant := rig.Decode[protocol.Grant](w.t, string(reply))
	if grant.Browser == nil {
		w.t.Fatalf("no browser was granted: %s", reply)
	}
	return grant
}

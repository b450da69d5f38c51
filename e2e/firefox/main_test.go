//go:build linux

// Package firefox tests leases of a real Firefox. It takes seconds to start, so each test asks much of one browser.
package firefox

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/coder/websocket/wsjson"

	"github.com/offstage-dev/offstage/client"
	"github.com/offstage-dev/offstage/internal/testing/rig"
	"github.com/offstage-dev/offstage/protocol"
)

func TestMain(m *testing.M) { rig.Main(m) }

type want = protocol.BrowserRequest

// world is a rig with a broker that makes no spares, and a teal site that is also a proxy for every host.
type world struct {
	*rig.Rig
	t    *testing.T
	site string

	mu       sync.Mutex
	requests []string // each is a host, a path and any proxy credentials
}

func newWorld(t *testing.T) *world {
	t.Helper()
	t.Parallel()
	rig.Need(t, "firefox-esr")
	w := &world{Rig: rig.New(t), t: t}
	site := httptest.NewServer(http.HandlerFunc(func(reply http.ResponseWriter, r *http.Request) {
		w.mu.Lock()
		defer w.mu.Unlock()
		w.requests = append(w.requests, strings.TrimSpace(r.Host+r.URL.Path+" "+r.Header.Get("Proxy-Authorization")))
		fmt.Fprintf(reply, `<!doctype html><title>%s</title><link rel=icon href="data:,"><body style="background: #1090c0">%s`, r.URL.Path[min(1, len(r.URL.Path)):], r.FormValue("html"))
	}))
	t.Cleanup(site.Close)
	w.site = site.URL
	w.Setenv("OFFSTAGE_SPARES", "0")
	return w
}

func (w *world) requested() []string {
	w.mu.Lock()
	defer w.mu.Unlock()
	return slices.Compact(slices.Sorted(slices.Values(w.requests)))
}

// holder has a lease of Firefox.
type holder struct {
	*world
	protocol.Grant
	client *client.Client
}

func (w *world) take(b want) holder {
	w.t.Helper()
	b.Engine = protocol.Firefox
	grant, c := w.Lease(protocol.LeaseRequest{Browser: &b, Wait: true})
	return holder{world: w, Grant: grant, client: c}
}

func (h holder) release() { rig.Check(h.t, h.client.Release(h.Context(), h.Lease)) }

// session is a BiDi client whose methods fail the test.
type session struct {
	*world
	*rig.BiDi
}

func (w *world) connect(url string, capabilities rig.Params) session {
	w.t.Helper()
	b, err := rig.DialBiDi(w.Context(), url, capabilities)
	rig.Check(w.t, err)
	w.t.Cleanup(func() { _ = b.CloseNow() })
	return session{w, b}
}

// home connects, and loads the site's home page.
func (h holder) home() session {
	h.t.Helper()
	s := h.connect(h.Browser.BiDiURL, nil)
	s.visit(h.site + "/home")
	return s
}

func (s session) visit(url string) {
	s.t.Helper()
	rig.Check(s.t, s.Visit(s.Context(), url))
}

func (s session) call(method string, params rig.Params) (result map[string]any) {
	s.t.Helper()
	rig.Check(s.t, s.Call(s.Context(), method, params, &result))
	return result
}

func (s session) eval(expression string) string {
	s.t.Helper()
	value, err := s.Eval(s.Context(), expression)
	rig.Check(s.t, err)
	return value
}

// post evaluates an expression that never finishes.
func (s session) post(expression string) {
	s.t.Helper()
	params := rig.Params{"expression": expression, "target": rig.Params{"context": s.Tab}, "awaitPromise": true}
	rig.Check(s.t, wsjson.Write(s.Context(), s.Conn, rig.Params{"id": 999, "method": "script.evaluate", "params": params}))
}

func (s session) addresses() (all []string) {
	s.t.Helper()
	tabs, err := s.Tabs(s.Context())
	rig.Check(s.t, err)
	for _, tab := range tabs {
		all = append(all, tab.URL)
	}
	return all
}

// logIn stores a name in a lasting cookie, a session cookie, localStorage and IndexedDB.
func (s session) logIn(user string) {
	s.t.Helper()
	s.eval(fmt.Sprintf(`document.cookie = "a=%s; max-age=9999"; document.cookie = "b=%[1]s"; localStorage.user = %[1]q;
		new Promise((done) => (indexedDB.open(%[1]q).onsuccess = ({ target }) => done(target.result.close())))`, user))
}

// login returns what logIn stored.
func (s session) login() string {
	s.t.Helper()
	return s.eval(`indexedDB.databases().then((all) => [...document.cookie.split("; ").sort(), localStorage.user, all.some(({ name }) => name === localStorage.user)].join(" "))`)
}

func as(user string) string { return fmt.Sprintf("a=%s b=%[1]s %[1]s true", user) }

// pids returns the rig's processes whose command lines contain text.
func (w *world) pids(text string) (pids []int) {
	for pid, command := range w.Processes() {
		if strings.Contains(command, text) {
			pids = append(pids, pid)
		}
	}
	return pids
}

func (w *world) awaitNoBrowser() {
	w.t.Helper()
	w.AwaitStatus("every browser to stop", func(s protocol.Status) bool { return len(s.Surfaces) == 0 })
	rig.Await(w.t, "Firefox to end", func() bool { return len(w.pids("firefox-esr")) == 0 })
}

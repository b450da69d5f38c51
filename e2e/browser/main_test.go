//go:build linux

// Package browser tests browser leases on a real Chromium, with real clients.
package browser

import (
	"encoding/json"
	"fmt"
	"maps"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/offstage-dev/offstage/client"
	"github.com/offstage-dev/offstage/internal/browser/devtools"
	"github.com/offstage-dev/offstage/internal/testing/rig"
	"github.com/offstage-dev/offstage/protocol"
)

func TestMain(m *testing.M) { rig.Main(m) }

type want = protocol.BrowserRequest

// world is a rig with a broker, which makes no spares unless flags say so, and a site to visit.
type world struct {
	*rig.Rig
	t    *testing.T
	site string
}

func newWorld(t *testing.T, flags ...any) *world {
	t.Helper()
	t.Parallel()
	rig.Need(t, "chromium")
	site := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Cache-Control", "max-age=3600")
		if user := r.FormValue("user"); user != "" {
			w.Header().Set("Set-Cookie", "user="+user+"; Max-Age=9999")
		}
		fmt.Fprintf(w, "<!doctype html><title>%s</title>", strings.Trim(r.URL.Path, "/"))
	}))
	t.Cleanup(site.Close)
	w := &world{Rig: rig.New(t), t: t, site: site.URL}
	w.Broker(append([]any{"--spares", 0}, flags...)...)
	return w
}

// holder has a browser lease.
type holder struct {
	*world
	protocol.Grant
	client *client.Client
}

func (w *world) take(b want) holder {
	w.t.Helper()
	grant, c := w.Lease(protocol.LeaseRequest{Tag: "holder", Browser: &b, Wait: true})
	return holder{world: w, Grant: grant, client: c}
}

func (w *world) refusal(b want) *protocol.Error {
	w.t.Helper()
	_, err := w.Client().Lease(w.Context(), protocol.LeaseRequest{Browser: &b})
	refusal, ok := err.(*protocol.Error) //nolint:errorlint // the client does not wrap it
	if !ok {
		w.t.Fatalf("the request was not refused: %v", err)
	}
	return refusal
}

func (h holder) release() { rig.Check(h.t, h.client.Release(h.Context(), h.Lease)) }

// tab is a browser's first tab.
type tab struct {
	*world
	conn    *devtools.Conn
	session string
}

func (w *world) connect(endpoint string) *devtools.Conn {
	w.t.Helper()
	conn, err := devtools.Dial(w.Context(), endpoint)
	rig.Check(w.t, err)
	w.t.Cleanup(conn.Close)
	return conn
}

func (w *world) tabs(conn *devtools.Conn) []devtools.Tab {
	w.t.Helper()
	tabs, err := conn.Tabs(w.Context())
	rig.Check(w.t, err)
	return tabs
}

func (w *world) tabAt(endpoint string) tab {
	w.t.Helper()
	conn := w.connect(endpoint)
	var attached struct{ SessionID string }
	rig.Check(w.t, conn.Call(w.Context(), "Target.attachToTarget", devtools.Params{"targetId": w.tabs(conn)[0].ID, "flatten": true}, &attached))
	return tab{world: w, conn: conn, session: attached.SessionID}
}

func (h holder) visit() tab { return h.tabAt(h.Browser.CDPURL).visit() }

func (p tab) visit() tab {
	p.t.Helper()
	rig.Check(p.t, p.conn.CallIn(p.Context(), p.session, "Page.navigate", devtools.Params{"url": p.site + "/home"}, nil))
	rig.Await(p.t, "the page", func() bool { title, _ := p.try("document.title"); return title == "home" })
	return p
}

func (p tab) try(expression string) (string, error) {
	var reply struct {
		Result           struct{ Value any }
		ExceptionDetails json.RawMessage
	}
	err := p.conn.CallIn(p.Context(), p.session, "Runtime.evaluate", devtools.Params{"expression": expression, "awaitPromise": true}, &reply)
	if reply.ExceptionDetails != nil {
		err = fmt.Errorf("%s threw %s", expression, reply.ExceptionDetails)
	}
	return fmt.Sprint(reply.Result.Value), err
}

func (p tab) eval(expression string) string {
	p.t.Helper()
	value, err := p.try(expression)
	rig.Check(p.t, err)
	return value
}

// logIn sets a persistent cookie and an entry in localStorage.
func (p tab) logIn(user string) {
	p.eval(fmt.Sprintf(`document.cookie = "user=%s; max-age=9999"; localStorage.user = %[1]q; document.cookie`, user))
}

// login returns the values that logIn set.
func (p tab) login() string { return p.eval(`document.cookie + " " + localStorage.user`) }

const loggedOut = " undefined"

func as(user string) string { return "user=" + user + " " + user }

// browsers returns the pid of the main process of each browser in the rig.
func (w *world) browsers() []int {
	return w.matching(`^\S*chrom\S* .*--remote-debugging-pipe`, `--type=`)
}

func (w *world) matching(pattern, unless string) []int {
	all, re := w.Processes(), regexp.MustCompile(pattern)
	maps.DeleteFunc(all, func(_ int, command string) bool {
		return !re.MatchString(command) || unless != "" && strings.Contains(command, unless)
	})
	return slices.Sorted(maps.Keys(all))
}

func (w *world) awaitSurfaces(n int) []protocol.Surface {
	w.t.Helper()
	return w.AwaitStatus(fmt.Sprint(n, " surfaces at rest"), func(s protocol.Status) bool {
		return len(s.Surfaces) == n && !slices.ContainsFunc(s.Surfaces, func(s protocol.Surface) bool {
			return s.State == protocol.SurfaceStarting || s.State == protocol.SurfaceStopping
		})
	}).Surfaces
}

// awaitNothingLeft waits until no browser has a record in the broker, a process or a folder.
func (w *world) awaitNothingLeft() {
	w.t.Helper()
	w.awaitSurfaces(0)
	rig.Await(w.t, "all but the broker to end", func() bool { return len(w.matching(`.`, "--serve")) == 0 })
	for _, dir := range []string{"browsers", "browser-shims", "browser-desktops"} {
		left, _ := filepath.Glob(filepath.Join(w.Home, dir, "*"))
		rig.Equal(w.t, "what is left in "+dir, left, nil)
	}
}

func exists(path string) bool {
	_, err := os.Lstat(path)
	return err == nil
}

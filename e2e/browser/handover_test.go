//go:build linux

package browser

import (
	"encoding/json"
	"fmt"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/offstage-dev/offstage/internal/browser/devtools"
	"github.com/offstage-dev/offstage/internal/testing/rig"
)

type params = devtools.Params

// call sends a command to the tab, and returns the reply's JSON.
func (p tab) call(method string, with params) string {
	p.t.Helper()
	var reply json.RawMessage
	rig.Check(p.t, p.conn.CallIn(p.Context(), p.session, method, with, &reply))
	return string(reply)
}

// whole returns a tab value that sends its commands to the browser rather than to the page.
func (p tab) whole() tab { return tab{world: p.world, conn: p.conn} }

func (p tab) setBounds(bounds params) {
	p.t.Helper()
	id := rig.Decode[struct{ WindowID int }](p.t, p.call("Browser.getWindowForTarget", nil)).WindowID
	p.call("Browser.setWindowBounds", params{"windowId": id, "bounds": bounds})
}

func (p tab) bounds() string {
	p.t.Helper()
	return string(rig.Decode[struct{ Bounds json.RawMessage }](p.t, p.call("Browser.getWindowForTarget", nil)).Bounds)
}

func (p tab) clipboard(script string) string {
	p.whole().call("Browser.grantPermissions", params{"permissions": []string{"clipboardReadWrite", "clipboardSanitizedWrite"}})
	p.call("Emulation.setFocusEmulationEnabled", params{"enabled": true})
	return p.eval("navigator.clipboard." + script)
}

func TestOnlyWhatAProfileStoresPassesToTheNextHolder(t *testing.T) {
	for name, request := range map[string]want{
		"headless":          {Profile: "work", Headless: true},
		"headed":            {Profile: "work"},
		"retained headless": {Profile: "work", Headless: true, Retain: true},
		"retained headed":   {Profile: "work", Retain: true},
	} {
		t.Run(name, func(t *testing.T) {
			if testing.Short() && name != "headless" {
				t.Skip("slow")
			}
			w := newWorld(t)
			untrusted := httptest.NewUnstartedServer(http.NotFoundHandler())
			untrusted.Config.ErrorLog = slog.NewLogLogger(slog.DiscardHandler, slog.LevelError)
			untrusted.StartTLS()
			t.Cleanup(untrusted.Close)
			h := w.take(request)
			p, surface := h.visit(), h.Browser.Surface
			handOver := func() {
				h.release()
				h = w.take(request)
				rig.Equal(t, "the browser", h.Browser.Surface, surface)
				p = h.visit()
			}
			fetchUntrusted := fmt.Sprintf(`fetch(%q, {mode: "no-cors", cache: "no-store"}).then(() => "fetched", () => "refused")`, untrusted.URL)
			observe := func() map[string]string {
				return map[string]string{
					"screens":     p.whole().call("Emulation.getScreenInfos", nil),
					"permission":  p.eval(`navigator.permissions.query({name: "geolocation"}).then(p => p.state)`),
					"time zone":   p.eval(`Intl.DateTimeFormat().resolvedOptions().timeZone`),
					"certificate": p.eval(fetchUntrusted),
					"clipboard":   p.clipboard("readText()"),
				}
			}
			original, bounds := observe(), p.bounds()
			awaitOriginalWindow := func() {
				t.Helper()
				rig.Await(t, "the window to be "+bounds, func() bool { return p.bounds() == bounds })
			}

			p.logIn("ann")
			p.clipboard(`writeText("a secret")`)
			p.setBounds(params{"left": 30, "top": 40, "width": 500, "height": 400})
			p.whole().call("Browser.grantPermissions", params{"permissions": []string{"geolocation"}})
			p.whole().call("Browser.setDownloadBehavior", params{"behavior": "allow", "downloadPath": filepath.Join(w.Dir, "first")})
			p.whole().call("Security.setIgnoreCertificateErrors", params{"ignore": true})
			p.call("Security.setIgnoreCertificateErrors", params{"ignore": true})
			p.whole().call("Tracing.start", nil)
			p.call("Emulation.setTimezoneOverride", params{"timezoneId": "Asia/Tokyo"})
			if request.Headless {
				first := rig.Match(t, original["screens"], `"id":"(\d+)"`)[1]
				p.whole().call("Emulation.updateScreen", params{"screenId": first, "width": 700, "devicePixelRatio": 2})
				added := p.whole().call("Emulation.addScreen", params{"left": 5000, "top": 0, "width": 640, "height": 480})
				p.whole().call("Emulation.setPrimaryScreen", params{"screenId": rig.Match(t, added, `"id":"(\d+)"`)[1]})
			}
			for what, now := range observe() {
				if now == original[what] && (request.Headless || what != "screens") {
					t.Errorf("the first holder failed to change the %s from %s", what, now)
				}
			}
			handOver()
			rig.Equal(t, "what the next holder sees", observe(), original)
			awaitOriginalWindow()
			rig.Equal(t, "the login", p.login(), as("ann"))
			rig.Await(t, "the first holder's trace to end", func() bool { return p.conn.Call(w.Context(), "Tracing.start", nil, nil) == nil })
			p.eval(`Object.assign(document.createElement("a"), {href: "data:,text", download: "next.txt"}).click()`)
			rig.Await(t, "a download in the usual folder", func() bool { return exists(filepath.Join(w.Getenv("HOME"), "Downloads", "next.txt")) })

			for _, state := range []string{"maximized", "minimized", "fullscreen"} {
				p.setBounds(params{"windowState": state})
				if request.Headless {
					rig.Match(t, p.bounds(), state)
				}
				handOver()
				awaitOriginalWindow()
			}
		})
	}
}

func TestARetainedBrowserWithStuckTabsCanBeConnectedTo(t *testing.T) {
	if testing.Short() {
		t.Skip("slow")
	}
	for name, headless := range map[string]bool{"headless": true, "headed": false} {
		t.Run(name, func(t *testing.T) {
			checkStuckTabs(newWorld(t), want{Profile: "work", Headless: headless, Retain: true})
		})
	}
}

func checkStuckTabs(w *world, request want) {
	t := w.t
	// A page asks for /stuck just before it gets stuck. A request for /never does not finish.
	stuck := make(chan struct{}, 100)
	site := httptest.NewServer(http.HandlerFunc(func(out http.ResponseWriter, r *http.Request) {
		if r.URL.Path == "/stuck" || r.URL.Path == "/never" {
			stuck <- struct{}{}
		}
		if r.URL.Path == "/never" {
			select {
			case <-r.Context().Done():
			case <-t.Context().Done(): // the browser outlives the site, and asks again when its connection is closed
			}
		}
		if r.URL.Path == "/worker.js" {
			out.Header().Set("Content-Type", "text/javascript")
			fmt.Fprint(out, `importScripts("/never?" + Math.random())`)
			return
		}
		fmt.Fprint(out, `<!doctype html><body><script>
			function announce(path = "/stuck") { const x = new XMLHttpRequest(); x.open("GET", path + "?" + Math.random(), false); x.send(); }
			if (sessionStorage.again || location.search) announce("/never");
		</script>`)
	}))
	t.Cleanup(site.Close)
	otherSite := strings.Replace(site.URL, "127.0.0.1", "localhost", 1)

	const untouched, reloaded, blank = "kept kept", "kept undefined", "blank"
	type stuckTab struct{ name, script, want string }
	cases := []stuckTab{
		{"healthy", `announce()`, untouched},
		{"alert", `announce(); alert(1)`, untouched},
		{"confirm", `announce(); confirm(1)`, untouched},
		{"debugger", `announce(); debugger`, untouched},
		{"navigation", `location = "/never"`, untouched},
		{"worker", `new Worker("/worker.js")`, untouched},
		{"service-worker", `navigator.serviceWorker.register("/worker.js")`, untouched},
		{"crash", ``, reloaded},
		{"loop", `announce(); for (;;);`, reloaded},
		{"frame", `document.body.append(Object.assign(document.createElement("iframe"), {src: "` + otherSite + `/?block"}))`, untouched},
		{"stuck-on-load", `sessionStorage.again = 1; announce("/never")`, blank},
		{"beforeunload", `onbeforeunload = e => e.preventDefault(); announce(); location = "/other"`, blank},
	}
	if request.Headless { // the more drastic recovery steps are slow, and do not depend on the mode
		cases = slices.DeleteFunc(cases, func(c stuckTab) bool { return c.want != untouched })
	}
	h := w.take(request)
	first := h.visit()
	first.eval(`document.cookie = "session=1"`)
	ids, tabs := make([]string, len(cases)), make([]tab, len(cases))
	for i, c := range cases {
		ids[i] = rig.Decode[devtools.Tab](t, first.whole().call("Target.createTarget", params{"url": site.URL + "/" + c.name})).ID
		tabs[i] = first.attach(ids[i])
		rig.Await(t, "the page", func() bool { kind, _ := tabs[i].try("typeof announce"); return kind == "function" })
		tabs[i].call("Page.enable", nil)
		tabs[i].call("Debugger.enable", nil)
		tabs[i].eval(`sessionStorage.state = window.state = "kept"`)
	}
	for i, c := range cases {
		if c.name == "crash" {
			rig.Check(t, first.conn.Post(w.Context(), tabs[i].session, "Page.crash", nil))
			continue
		}
		rig.Check(t, first.conn.Post(w.Context(), tabs[i].session, "Runtime.evaluate", params{"expression": c.script, "userGesture": true}))
		select {
		case <-stuck:
		case <-w.Context().Done():
			t.Fatalf("the tab %q did not get stuck", c.name)
		}
	}
	first.whole().call("Target.setAutoAttach", params{"autoAttach": true, "waitForDebuggerOnStart": true, "flatten": true})
	first.whole().call("Target.createTarget", params{"url": site.URL + "/waits-for-the-debugger"})
	h.release()

	next := w.take(request)
	rig.Equal(t, "the browser", next.Browser.Surface, h.Browser.Surface)
	found := w.Must(rig.Need(t, "node"), filepath.Join(rig.Root(), "e2e/browser/testdata/reconnect.mjs"), next.Browser.CDPURL)
	rig.Equal(t, "the tabs that each client found", found, fmt.Sprintf("%d\n%[1]d", len(cases)+2))
	browser := tab{world: w, conn: w.connect(next.Browser.CDPURL)}
	rig.Match(t, browser.call("Storage.getCookies", nil), `"name":"session"`)
	for i, c := range cases {
		got := blank
		if strings.Contains(browser.call("Target.getTargets", nil), site.URL+"/"+c.name+`"`) {
			got = browser.attach(ids[i]).eval(`sessionStorage.state + " " + window.state`)
		}
		if got != c.want {
			t.Errorf("the tab %q has %q, want %q", c.name, got, c.want)
		}
	}
}

func (p tab) attach(id string) tab {
	p.t.Helper()
	session, err := p.conn.Attach(p.Context(), id)
	rig.Check(p.t, err)
	return tab{world: p.world, conn: p.conn, session: session}
}

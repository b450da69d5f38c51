//go:build linux

package browser

import (
	"fmt"
	"net/http"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/coder/websocket"

	"github.com/offstage-dev/offstage/internal/browser/devtools"
	"github.com/offstage-dev/offstage/internal/testing/rig"
)

func (w *world) fetch(method, url string) (status int, body string) {
	return rig.Fetch(w.Context(), http.DefaultClient, method, url, "")
}

// rawSocket is a WebSocket on which a test sees every message.
type rawSocket struct {
	*world
	ws *websocket.Conn
}

func (w *world) raw(url string) rawSocket {
	w.t.Helper()
	ws, _, err := websocket.Dial(w.Context(), url, nil) //nolint:bodyclose // the library closes it
	rig.Check(w.t, err)
	ws.SetReadLimit(-1)
	w.t.Cleanup(func() { _ = ws.CloseNow() })
	return rawSocket{w, ws}
}

func (s rawSocket) send(text string) {
	s.t.Helper()
	rig.Check(s.t, s.ws.Write(s.Context(), websocket.MessageText, []byte(text)))
}

func (s rawSocket) ask(text string) string {
	s.t.Helper()
	s.send(text)
	_, reply, err := s.ws.Read(s.Context())
	rig.Check(s.t, err)
	return string(reply)
}

// rest returns the messages that arrive until the connection ends.
func (s rawSocket) rest() (messages []string) {
	for {
		_, text, err := s.ws.Read(s.Context())
		if err != nil {
			return messages
		}
		messages = append(messages, string(text))
	}
}

// The browser in this test has a debugging port as well, so that each answer can be compared with Chromium's own.
func TestTheGatewayAnswersAsADebuggingPortDoes(t *testing.T) {
	w := newWorld(t, "--browser-arg", "--remote-debugging-port=0")
	h := w.take(want{Headless: true})
	var port string
	rig.Await(t, "the port", func() (whole bool) {
		port, _, whole = strings.Cut(w.Read(filepath.Join(w.Home, "browsers", h.Browser.Surface, "data", "DevToolsActivePort")), "\n")
		return whole
	})
	ours, theirs := h.Browser.CDPAddr, "127.0.0.1:"+port
	// same checks that both addresses give the same result.
	same := func(what string, result func(address string) any) {
		t.Helper()
		got, want := fmt.Sprint(result(ours)), fmt.Sprint(result(theirs))
		rig.Equal(t, what, strings.ReplaceAll(got, ours, "ADDRESS"), strings.ReplaceAll(want, theirs, "ADDRESS"))
	}
	type entry = map[string]string
	pages := func(address string) any {
		_, body := w.fetch("GET", "http://"+address+"/json")
		return slices.DeleteFunc(rig.Decode[[]entry](t, body), func(e entry) bool { return e["type"] != "page" })
	}
	open := func(address, query string) entry {
		_, body := w.fetch("PUT", "http://"+address+"/json/new"+query)
		return rig.Decode[entry](t, body)
	}
	browserSocket := func(address string) string {
		url, err := devtools.SocketURL(w.Context(), "http://"+address)
		rig.Check(t, err)
		return url
	}

	first := h.visit()
	first.eval(`document.title = "<a> & \"b\" 'c'"`)
	firstID := w.tabs(first.conn)[0].ID
	second := open(ours, "?"+w.site+"/second%3Fa=1&ignored")
	rig.Equal(t, "the new tab's address", second["url"], w.site+"/second?a=1")
	rig.Await(t, "the titles", func() bool {
		return strings.Contains(fmt.Sprint(pages(theirs)), "title:second") && strings.Contains(fmt.Sprint(pages(theirs)), "&lt;")
	})
	same("the pages", pages)
	for _, id := range []string{firstID, second["id"]} {
		// The shim sees only the first of these activations, as it would not see a person's.
		_, _ = w.fetch("GET", "http://"+map[bool]string{true: ours, false: theirs}[id == firstID]+"/json/activate/"+id)
		rig.Await(t, "the tab to be in front", func() bool { return pages(theirs).([]entry)[0]["id"] == id })
		same("the pages after an activation", pages)
	}

	same("the version", func(address string) any {
		_, body := w.fetch("GET", "http://"+address+"/json/version/")
		return fmt.Sprint(rig.Decode[entry](t, strings.Replace(body, browserSocket(address), "SOCKET", 1)))
	})
	for _, path := range []string{"/", "/json/protocol", "/json/new", "/json/close/absent", "/json/activate/", "/json/absent", "/json/activate/" + firstID} {
		same("the answer to "+path, func(address string) any { return fmt.Sprint(w.fetch("GET", "http://"+address+path)) })
	}
	same("the address of a tab that is opened at nonsense", func(address string) any { return open(address, "?nonsense")["url"] })

	same("the answers to bad commands", func(address string) any {
		s, all := w.raw(browserSocket(address)), ""
		for _, command := range []string{
			`x`, `[]`, `{}`, `{"id":"1"}`, `{"id":99999999999,"method":"a.b"}`, `{"id":1}`, `{"id":-2.0,"method":"a.b"}`, `{"id":0,"method":"a.b","sessionId":""}`,
			`{"id":3,"method":"a.b","sessionId":"absent"}`, `{"id":4,"method":"a.b","sessionId":null}`, `{"id":5,"method":"a.b","other":1}`,
			`{"id":6,"method":"Browser.getVersion","params":7}`, `{"id":7,"method":"Browser.getVersion","params":null}`,
		} {
			all += s.ask(command) + "\n"
		}
		return all
	})
	same("what a page's connection gets", func(address string) any {
		tab := open(address, "")
		s := w.raw(tab["webSocketDebuggerUrl"])
		answer := s.ask(`{"id":1,"method":"Runtime.evaluate","params":{"expression":"1"}}`)
		_, closing := w.fetch("GET", "http://"+address+"/json/close/"+tab["id"])
		last := s.rest()
		return []string{answer, closing, last[len(last)-1]}
	})
	rig.Check(t, w.raw(h.Browser.WSURL).ping())
}

func (s rawSocket) ping() error { return s.ws.Ping(s.ws.CloseRead(s.Context())) }

func TestClientsOfOneBrowserAreIndependent(t *testing.T) {
	w := newWorld(t)
	grant := w.API().Take(`{"browser":{"headless":true},"ttl_ms":600000}`)
	url := grant.Browser.CDPURL

	// The replies are far more than the sockets between the browser and this client can hold.
	page := w.tabAt(url).visit()
	stalled := w.raw(url + "/devtools/page/" + w.tabs(page.conn)[0].ID)
	const replies = 40
	for id := range replies {
		stalled.send(fmt.Sprintf(`{"id":%d,"method":"Runtime.evaluate","params":{"expression":"window.sent = %[1]d; 'x'.repeat(1e6)"}}`, id))
	}
	rig.Await(t, "another client to be served meanwhile", func() bool { return page.eval("window.sent") == fmt.Sprint(replies-1) })
	for id := range replies {
		_, reply, err := stalled.ws.Read(w.Context())
		rig.Check(t, err)
		rig.Equal(t, "a late reply", string(reply) == fmt.Sprintf(`{"id":%d,"result":{"result":{"type":"string","value":"%s"}}}`, id, strings.Repeat("x", 1e6)), true)
	}

	for name, leave := range map[string]func(*devtools.Conn){
		"it hangs up":        (*devtools.Conn).Close,
		"the broker crashes": func(*devtools.Conn) { w.KillBroker(); w.Broker("--spares", 0) },
	} {
		setter := w.tabAt(url)
		for method, parameters := range map[string]params{
			"Target.createBrowserContext": {"disposeOnDetach": true},
			"Target.setAutoAttach":        {"autoAttach": true, "waitForDebuggerOnStart": true, "flatten": true},
			"Fetch.enable":                {},
			"Browser.setDownloadBehavior": {"behavior": "deny"},
		} {
			rig.Check(t, setter.conn.Call(w.Context(), method, parameters, nil))
		}
		rig.Check(t, setter.conn.CallIn(w.Context(), setter.session, "Emulation.setUserAgentOverride", params{"userAgent": "setter"}, nil))
		leave(setter.conn)

		next := w.tabAt(url)
		rig.Await(t, "the context to go once "+name, func() bool {
			var contexts struct{ BrowserContextIDs []string }
			rig.Check(t, next.conn.Call(w.Context(), "Target.getBrowserContexts", nil, &contexts))
			return len(contexts.BrowserContextIDs) == 0
		})
		rig.Await(t, "the emulation to end", func() bool { return next.eval("navigator.userAgent") != "setter" })
		// Interception or auto-attach would pause the new tab for good.
		opened, err := next.conn.OpenTab(w.Context(), params{"url": w.site + "/unpaused"})
		rig.Check(t, err)
		rig.Await(t, "a new tab to load", func() bool {
			return slices.ContainsFunc(w.tabs(next.conn), func(tab devtools.Tab) bool { return tab.ID == opened && tab.Title == "unpaused" })
		})
		download := fmt.Sprintf(`Object.assign(document.createElement("a"), {href: "data:,x", download: %q}).click()`, name+".txt")
		rig.Check(t, next.conn.CallTab(w.Context(), opened, "Runtime.evaluate", params{"expression": download, "userGesture": true}, nil))
		rig.Await(t, "a download", func() bool { return exists(filepath.Join(grant.Env["OFFSTAGE_DIR"], "Downloads", name+".txt")) })
	}
}

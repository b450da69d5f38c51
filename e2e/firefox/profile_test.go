//go:build linux

package firefox

import (
	"fmt"
	"io"
	"net"
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/offstage-dev/offstage/internal/testing/rig"
	"github.com/offstage-dev/offstage/protocol"
)

func TestAProfileKeepsItsLoginsAndNothingElse(t *testing.T) {
	w := newWorld(t)
	w.Broker()
	w.personLogsIn("work")
	work := want{Profile: "work", Headless: true, Proxy: w.socksProxy()}
	const state = `navigator.permissions.query({ name: "geolocation" }).then(({ state }) => [state, outerWidth, innerWidth, window.planted].join())`

	h := w.take(work)
	s := w.connect(h.Browser.BiDiURL, rig.Params{"proxy": rig.Params{"proxyType": "direct"}})
	rig.Equal(t, "the first holder's tabs", s.addresses(), []string{"about:blank"})
	s.visit(w.site + "/home")
	rig.Equal(t, "the person's login", s.login(), as("ada"))
	original, contexts := s.eval(state), s.call("browser.getUserContexts", rig.Params{})
	s.call("permissions.setPermission", rig.Params{"descriptor": rig.Params{"name": "geolocation"}, "state": "granted", "origin": w.site})
	s.call("script.addPreloadScript", rig.Params{"functionDeclaration": "() => { window.planted = true }"})
	s.call("browsingContext.setViewport", rig.Params{"context": s.Tab, "viewport": rig.Params{"width": 300, "height": 300}})
	s.call("browsingContext.create", rig.Params{"type": "window", "userContext": s.call("browser.createUserContext", rig.Params{})["userContext"]})
	s.eval(`open("/popup", "", "width=300,height=300"); onbeforeunload = (event) => event.preventDefault(); resizeTo(600, 500)`)
	h.release()

	work.Retain = true
	next := w.take(work)
	rig.Equal(t, "the warm browser", next.Browser.Surface, h.Browser.Surface)
	s = w.connect(next.Browser.BiDiURL, rig.Params{"unhandledPromptBehavior": rig.Params{"default": "ignore"}})
	rig.Equal(t, "the next holder's tabs", s.addresses(), []string{"about:blank"})
	rig.Equal(t, "the next holder's contexts", s.call("browser.getUserContexts", rig.Params{}), contexts)
	s.visit("http://shop.test/proxied")
	s.visit(w.site + "/home")
	rig.Equal(t, "the next holder's login", s.login(), as("ada"))
	rig.Equal(t, "the next holder's state", s.eval(state), original)
	rig.Match(t, w.Exits(125, "offstage", "run", "--profile", "work", "--", "true").Stderr, `profile "work" belongs to Firefox.*add --firefox.*profile-mode`)

	// Firefox has not written this login to disk by the time that it is copied.
	s.logIn("grace")
	s.eval("window.kept = 'yes'")
	copied := w.take(want{Profile: "work", Copy: true, Headless: true, Proxy: w.site})
	inCopy := copied.home()
	rig.Equal(t, "the copy's login", inCopy.login(), as("grace"))
	inCopy.logIn("edith")
	w.Must("offstage", "profile", "save", "saved", "--from", copied.Lease)
	copied.release()

	s.call("session.subscribe", rig.Params{"events": []string{"browsingContext.userPromptOpened"}})
	s.post("alert()")
	_, event, err := s.Conn.Read(w.Context())
	rig.Check(t, err)
	rig.Match(t, string(event), "userPromptOpened")
	next.release()
	retained := w.take(work)
	s = w.connect(retained.Browser.BiDiURL, nil)
	rig.Equal(t, "what the retained tab has kept", s.eval("kept"), "yes")
	s.logIn("hedy")
	w.AwaitStatus("the copy to stop", func(s protocol.Status) bool { return len(s.Surfaces) == 1 })
	rig.Kill(w.pids("__shim browser")[0]) // Firefox must close by itself, and save its profile
	w.awaitNoBrowser()
	rig.Match(t, w.Exits(125, "offstage", "run", "--profile", "work", "--copy", "--headless", "--", "true").Stderr, `belongs to Firefox`)
	rig.Match(t, w.Must("offstage", "profile", "ls"), `saved +stopped .* firefox\n`)

	w.StopBroker()
	w.Broker("--browsers", 1, "--idle-ttl", "1s")
	work.Retain = false
	h = w.take(work)
	s = h.home()
	rig.Equal(t, "the login after a stop", s.login(), as("hedy"))
	rig.Equal(t, "the state after a stop", s.eval(state), original)
	rig.Match(t, w.Dial().Askf(`{"op":"lease","browser":{"engine":"firefox","headless":true}}`), `"full"`)
	h.release()
	h = w.take(want{Profile: "saved", Headless: true, Proxy: w.site})
	rig.Equal(t, "the browsers within the cap", len(w.Status().Surfaces), 1)
	rig.Equal(t, "the saved login", h.home().login(), as("edith"))
	h.release()
	w.awaitNoBrowser() // it is idle
	w.homeIsUntouched()
}

// personLogsIn opens a new profile on a person's screen, and logs in as ada.
func (w *world) personLogsIn(profile string) {
	w.t.Helper()
	const script = `<script>document.cookie = "a=ada; max-age=9999"; document.cookie = "b=ada"; localStorage.user = "ada";
		indexedDB.open("ada").onsuccess = () => fetch("/logged-in")</script>`
	login := w.Start("offstage", "run", "--screen", "640x480", "--", "offstage", "profile", "login", "--firefox", profile, w.site+"/home?html="+url.QueryEscape(script))
	rig.Await(w.t, "the login", func() bool {
		return slices.ContainsFunc(w.requested(), func(request string) bool { return strings.HasSuffix(request, "/logged-in") })
	})
	login.Signal(syscall.SIGTERM)
	login.Wait()
	w.AwaitLeases(0)
	home := w.Getenv("HOME")
	for _, pattern := range []string{".mozilla", "*/mozilla"} {
		written, _ := filepath.Glob(filepath.Join(home, pattern))
		rig.Equal(w.t, "what Firefox wrote to the user's home", written, nil)
	}
	rig.Check(w.t, os.RemoveAll(filepath.Join(home, ".cache"))) // its libraries may write their caches for a person
}

// socksProxy starts a SOCKS 5 proxy that takes only names, and leads to the site whatever the name. It returns its URL.
func (w *world) socksProxy() string {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	rig.Check(w.t, err)
	w.t.Cleanup(func() { _ = listener.Close() })
	address := strings.TrimPrefix(w.site, "http://")
	serve := func(client net.Conn) {
		defer client.Close()
		read := func(n int) []byte { part := make([]byte, n); _, _ = io.ReadFull(client, part); return part }
		read(int(read(2)[1])) // the ways to authenticate
		fmt.Fprint(client, "\x05\x00")
		const byName, portSize = 3, 2
		request := read(5)
		if request[3] != byName {
			return
		}
		read(int(request[4]) + portSize)
		site, err := net.Dial("tcp", address)
		if err != nil {
			return
		}
		fmt.Fprint(client, "\x05\x00\x00\x01\x00\x00\x00\x00\x00\x00")
		go func() { _, _ = io.Copy(site, client); _ = site.Close() }()
		_, _ = io.Copy(client, site)
	}
	go func() {
		for client, err := listener.Accept(); err == nil; client, err = listener.Accept() {
			go serve(client)
		}
	}()
	return "socks5://" + listener.Addr().String()
}

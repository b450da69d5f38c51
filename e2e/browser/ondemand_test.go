//go:build linux

package browser

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/offstage-dev/offstage/internal/browser/devtools"
	"github.com/offstage-dev/offstage/internal/testing/rig"
	"github.com/offstage-dev/offstage/protocol"
)

// onDemand is a run whose lease has a browser on demand.
type onDemand struct {
	*world
	run            *rig.Process
	lease, url, ws string
}

func (w *world) startOnDemand(flags ...any) onDemand {
	run := w.Start("offstage", slices.Concat([]any{"run", "--on-demand", "--headless"}, flags,
		[]any{"--", "fixture", "linger", "OFFSTAGE_LEASE", "OFFSTAGE_CDP_URL", "OFFSTAGE_CDP_WS"})...)
	run.Line()
	return onDemand{world: w, run: run, lease: run.Line(), url: run.Line(), ws: run.Line()}
}

// pin keeps the browser from being parked, by a request for help, until the returned function is called.
func (d onDemand) pin() (unpin func()) {
	c := d.Dial()
	c.Sendf(`{"op":"ask","leases":[%s],"message":"wait"}`, d.lease)
	c.Askf(`{"op":"ping"}`)
	return func() { d.Must("offstage", "answer", d.lease) }
}

func (d onDemand) isParked(s protocol.Status) bool {
	return slices.ContainsFunc(s.BrowserLeases, func(l protocol.Lease) bool { return fmt.Sprint(l.Lease) == d.lease && l.Parked })
}

func (d onDemand) awaitParked() { d.AwaitStatus("lease "+d.lease+" to be parked", d.isParked) }

func (d onDemand) finish() {
	_ = d.run.Stdin.Close()
	d.run.Exits(0)
}

func (w *world) profileFolders() []string {
	found, _ := filepath.Glob(filepath.Join(w.Home, "profiles", "*"))
	return found
}

func TestAParkedBrowserComesBackAsItWas(t *testing.T) {
	for name, flags := range map[string][]any{"throwaway": nil, "profile": {"--profile", "p"}, "copy": {"--profile", "p", "--copy"}, "headed": {"--headless=false"}} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t, "--idle-ttl", "300ms")
			if name == "copy" {
				w.take(want{Profile: "p", Headless: true}).release()
				w.awaitSurfaces(0)
			}
			d := w.startOnDemand(flags...)
			rig.Equal(t, "the browsers before the first connection", w.browsers(), nil)
			unpin := d.pin()
			page := w.tabAt(d.url).visit()
			rig.Equal(t, "what the page stored", page.store(), stored)
			page.eval(`document.cookie = "session=1"`)
			socket, err := devtools.SocketURL(w.Context(), d.url)
			rig.Check(t, err)
			unpin()
			d.awaitParked()
			w.awaitSurfaces(0)
			rig.Match(t, w.Must("offstage", "ps"), ` parked `)
			rig.Match(t, w.Exits(1, "offstage", "screenshot", d.lease, "-o", "s.png").Stderr, `is parked`)
			w.Must("offstage", "restart")

			d.pin()
			for _, address := range []string{socket, d.ws, d.url} {
				page = w.tabAt(address)
				rig.Equal(t, "the number of tabs", len(w.tabs(page.conn)), 1)
				rig.Equal(t, "the tab and its login", page.eval("document.title")+" "+page.login(), "home user=ada; session=1 ada")
			}
			rig.Equal(t, "the databases", page.eval(`indexedDB.databases().then((all) => all[0].name)`), "db")
			listed := w.Must("offstage", "profile", "ls") + w.Must("offstage", "ps", "--json") + w.Log()
			rig.Equal(t, "whether a private profile is shown", strings.ContainsAny(listed, "\ufffd") || strings.Contains(listed, "ufffd"), false)
			d.finish()
			w.awaitNothingLeft()
			rig.Await(t, "only named profiles to remain", func() bool { return len(w.profileFolders()) == min(1, len(flags)/2) })
		})
	}
}

func TestAQuietBrowserMakesRoomForAWaiter(t *testing.T) {
	w := newWorld(t, "--browsers", 1, "--park-after", "10ms")
	first, second := w.startOnDemand("--profile", "p", "--name", "first"), w.startOnDemand()
	unpin := first.pin()
	w.tabAt(first.url).visit().logIn("ann")

	connected := make(chan error, 1)
	go func() { _, err := devtools.SocketURL(w.Context(), second.url); connected <- err }()
	second.run.AwaitStderr(`waiting for a browser \(--browsers is 1\), held by lease \d+ \(first\)`)
	unpin()
	rig.Check(t, <-connected)
	first.awaitParked()

	h := w.take(want{Profile: "p", Headless: true}) // the parked lease no longer holds it
	page := h.visit()
	rig.Equal(t, "the profile's login", page.login(), as("ann"))
	page.logIn("bob")
	go func() { _, err := devtools.SocketURL(w.Context(), first.url); connected <- err }()
	first.run.AwaitStderr(`waiting for profile "p", held by lease \d+ \(holder\)`)
	h.release()
	rig.Check(t, <-connected)
	rig.Equal(t, "the login that the other holder left", w.tabAt(first.url).login(), as("bob"))
}

func TestABrowserThatIsBusyIsNotParked(t *testing.T) {
	for name, begin := range map[string]func(p tab, address string){
		"a command": func(p tab, address string) {
			go func() { _, _ = p.try(fmt.Sprintf(`fetch(%q, {mode: "no-cors"})`, address+"/slow")) }()
		},
		"a download whose client has gone": func(p tab, address string) {
			p.call("Page.navigate", params{"url": address + "/file"})
			p.conn.Close()
		},
	} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t, "--idle-ttl", "50ms")
			begun, finish := make(chan struct{}), make(chan struct{})
			site := httptest.NewServer(http.HandlerFunc(func(out http.ResponseWriter, r *http.Request) {
				if r.URL.Path == "/file" {
					out.Header().Set("Content-Disposition", "attachment; filename=big.txt")
					_, _ = out.Write(make([]byte, 1<<16))
				}
				close(begun)
				select {
				case <-finish:
				case <-r.Context().Done():
				}
			}))
			defer site.Close()
			defer site.CloseClientConnections()
			d, clock := w.startOnDemand(), w.startOnDemand()
			downloads := filepath.Join(w.Home, "leases", d.lease, "Downloads")
			unpin := d.pin()
			begin(w.tabAt(d.url).visit(), site.URL)
			<-begun
			if name != "a command" {
				rig.Await(t, "the file", func() bool { found, _ := filepath.Glob(filepath.Join(downloads, "*.crdownload")); return found != nil })
			}
			unpin()

			// Another browser that goes quiet later is parked, so the time has passed.
			w.connect(clock.url)
			clock.awaitParked()
			rig.Equal(t, "whether the busy browser is parked", d.isParked(w.Status()), false)
			close(finish)
			d.awaitParked()
			rig.Equal(t, "whether there is a download", exists(filepath.Join(downloads, "big.txt")), name != "a command")
		})
	}
}

func TestACommandInATabThatClosesDoesNotPreventParking(t *testing.T) {
	w := newWorld(t, "--idle-ttl", "50ms")
	d := w.startOnDemand()
	unpin := d.pin()
	page := w.tabAt(d.url).visit()
	go func() { _, _ = page.try(`window.began = true; new Promise(() => {})`) }()
	rig.Await(t, "the command", func() bool { return page.eval("window.began") == "true" })
	rig.Check(t, page.conn.Tidy(w.Context()))
	unpin()
	d.awaitParked()
}

func TestACrashDoesNotEndAnOnDemandCommand(t *testing.T) {
	w := newWorld(t)
	d := w.startOnDemand()
	w.tabAt(d.url).visit().logIn("survivor")
	rig.Await(t, "the state to be saved", func() bool {
		cookies, _ := os.ReadFile(filepath.Join(w.profileFolders()[0], "Default", "Cookies"))
		storage := w.Run("grep", "-r", "survivor", filepath.Join(w.profileFolders()[0], "Default", "Local Storage"))
		return storage.Code == 0 && strings.Contains(string(cookies), "127.0.0.1") && strings.Contains(w.Read(filepath.Join(w.Home, "backup.jsonl")), "/home")
	})
	rig.Kill(w.browsers()[0])
	d.run.AwaitStderr(`is parked, because its browser has gone`)
	page := w.tabAt(d.url)
	rig.Equal(t, "the tab and its login", page.eval("document.title")+" "+page.login(), "home "+as("survivor"))

	// The next broker erases the data of a lease that ended while none was running.
	w.KillBroker()
	d.run.Kill()
	w.Broker()
	w.awaitNothingLeft()
	rig.Await(t, "its data to be erased", func() bool { return len(w.profileFolders()) == 0 })
}

func TestAConnectionThatCannotGetABrowserIsToldWhy(t *testing.T) {
	w := newWorld(t, "--browsers", 1)
	get := func(d onDemand) string {
		_, reply := rig.Fetch(w.Context(), http.DefaultClient, http.MethodGet, d.url+"/json/version", "")
		return reply
	}
	missing := w.startOnDemand("--profile", "missing", "--copy")
	rig.Match(t, get(missing), `there is no profile \\"missing\\" to copy`)
	missing.run.AwaitStderr(`there is no profile "missing" to copy`)
	w.take(want{Headless: true})
	rig.Match(t, get(w.startOnDemand("--wait-timeout", "50ms")), `gave up waiting for a browser`)

	d, reply := w.startOnDemand(), make(chan string, 1)
	go func() { reply <- get(d) }()
	w.AwaitWaiters(1)
	d.finish()
	<-reply
	w.AwaitWaiters(0)
	rig.Match(t, w.refusal(want{Profile: "p", Retain: true, OnDemand: true}).Message, `retained`)
}

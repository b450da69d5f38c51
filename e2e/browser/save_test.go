//go:build linux

package browser

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/offstage-dev/offstage/internal/browser/devtools"
	"github.com/offstage-dev/offstage/internal/testing/rig"
	"github.com/offstage-dev/offstage/protocol"
)

// withStore is a script that runs a request on a store in IndexedDB, and gives its result once it is committed.
const withStore = `new Promise((resolve) => {
	const opening = indexedDB.open("login");
	opening.onupgradeneeded = () => opening.result.createObjectStore("login");
	opening.onsuccess = () => {
		const store = opening.result.transaction("login", "readwrite").objectStore("login"), request = store.%s;
		store.transaction.oncomplete = () => resolve(String(request.result));
	};
})`

// logInEverywhere adds to logIn an HttpOnly session cookie and a record in IndexedDB.
func (p tab) logInEverywhere(user string) {
	p.t.Helper()
	rig.Check(p.t, p.conn.SetCookies(p.Context(), devtools.Cookies{{"url": p.site, "name": "secret", "value": user, "httpOnly": true}}))
	p.eval(fmt.Sprintf(withStore, fmt.Sprintf("put(%q, 1)", user)))
	p.logIn(user)
}

func (p tab) checkLoggedIn(what, user string) {
	p.t.Helper()
	cookies, err := p.conn.Cookies(p.Context())
	rig.Check(p.t, err)
	var secret any
	for _, c := range cookies {
		if c["name"] == "secret" && c["httpOnly"] == true && c["session"] == true {
			secret = c["value"]
		}
	}
	rig.Equal(p.t, what, []any{p.login(), secret, p.eval(fmt.Sprintf(withStore, "get(1)"))}, []any{as(user), user, user})
}

// checkProfile checks a profile's login, and leaves its browser warm.
func (w *world) checkProfile(name, user string) {
	w.t.Helper()
	h := w.take(want{Profile: name, Headless: true})
	h.visit().checkLoggedIn("the login in profile "+name, user)
	h.release()
}

func (w *world) profiles() []protocol.Profile {
	return rig.Decode[[]protocol.Profile](w.t, w.Must("offstage", "profile", "ls", "--json"))
}

func (w *world) checkDownloadFolder(p protocol.Profile) {
	w.t.Helper()
	preferences, err := os.ReadFile(filepath.Join(p.Path, "Default", "Preferences"))
	rig.Check(w.t, err)
	rig.Equal(w.t, "the profile downloads to the lease's folder", strings.Contains(string(preferences), "lease/Downloads"), false)
}

func (w *world) drafts() []string {
	found, _ := filepath.Glob(filepath.Join(w.Home, "profiles", ".*"))
	return found
}

func TestAThrowawaysLoginIsSavedWithoutDisturbingIt(t *testing.T) {
	w := newWorld(t, "--browsers", 1)
	h := w.take(want{Locale: "ja-JP"})
	// The sign-in page of another site stores something, and is no longer open at the save.
	gate := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { fmt.Fprint(w, "<!doctype html><title>home</title>") }))
	t.Cleanup(gate.Close)
	elsewhere := &world{Rig: w.Rig, t: t, site: gate.URL}
	elsewhere.tabAt(h.Browser.CDPURL).visit().eval(`localStorage.device = "known"; document.title = "left"`)
	page := h.visit()
	page.logInEverywhere("ada")
	page.eval(`window.events = []; for (const kind of ["storage", "blur", "visibilitychange"]) addEventListener(kind, () => events.push(kind))`)

	w.Must("offstage", "profile", "save", "work", "--from", h.Lease)
	rig.Equal(t, "what the page noticed", page.eval("events.join()"), "")
	rig.Equal(t, "the lease's tabs", len(w.tabs(page.conn)), 1)
	page.checkLoggedIn("the lease's own login", "ada")
	rig.Equal(t, "the browsers that are running", len(w.browsers()), 1)
	rig.Equal(t, "the drafts", w.drafts(), nil)
	w.checkDownloadFolder(w.profiles()[0])
	h.release()

	h = w.take(want{Profile: "work", Headless: true})
	page = h.visit()
	page.checkLoggedIn("the saved login", "ada")
	rig.Equal(t, "the profile has the lease's language", page.eval("navigator.language") == "ja-JP", false)
	page.eval(`document.title = "left"`)
	rig.Equal(t, "the other site's storage", elsewhere.tabAt(h.Browser.CDPURL).visit().eval("localStorage.device"), "known")
}

func TestAProfileIsReplacedOnlyWhenAsked(t *testing.T) {
	w := newWorld(t)
	owner := w.take(want{Profile: "work", Headless: true})
	owner.visit().logInEverywhere("ada")
	h := w.take(want{Profile: "work", Copy: true, Headless: true})
	h.visit().logInEverywhere("bob")
	refused := func(pattern string, args ...any) {
		t.Helper()
		rig.Match(t, w.Exits(1, "offstage", append([]any{"profile", "save"}, args...)...).Stderr, pattern)
	}
	refused(`^offstage: profile "work" exists, and was not changed; give --replace`, "work", "--from", h.Lease)
	refused(fmt.Sprint("the profile is in use: .*lease ", owner.Lease), "work", "--from", h.Lease, "--replace")
	refused("already kept there", "work", "--from", owner.Lease, "--replace")
	bare, _ := w.Lease(protocol.LeaseRequest{Desktop: new(false)})
	refused("has no browser", "other", "--from", bare.Lease)
	owner.release()

	// script gives the command a terminal, and types its own standard input there.
	rig.Need(t, "script")
	save := func(typed string) rig.Result {
		return w.Run("sh", "-c", fmt.Sprintf("echo %s | script -qec 'offstage profile save work --from %d' /dev/null", typed, h.Lease))
	}
	rig.Match(t, save("n").Stdout, `(?s)Replace it.*was not changed`)
	w.checkProfile("work", "ada")
	rig.Match(t, save("y").Stdout, `\[y/N\] \s*(y\s*)?$`)
	w.checkProfile("work", "bob")
}

func TestAnOnDemandLeaseIsSavedParkedOrNot(t *testing.T) {
	w := newWorld(t, "--browsers", 1, "--park-after", "100ms")
	grant, _ := w.Lease(protocol.LeaseRequest{Name: "agent", Browser: &want{Headless: true, OnDemand: true}})
	rig.Match(t, w.Exits(1, "offstage", "profile", "save", "early", "--from", "agent").Stderr, "has not used its browser yet")
	page := w.tabAt(grant.Browser.CDPURL).visit()
	// This client pauses new pages and never resumes them, like a Playwright script that is waiting for the save.
	rig.Check(t, page.conn.Call(w.Context(), "Target.setAutoAttach", devtools.Params{"autoAttach": true, "waitForDebuggerOnStart": true, "flatten": true}, nil))
	page.logInEverywhere("ada")
	w.Must("offstage", "profile", "save", "awake", "--from", "agent")
	page.logInEverywhere("bob")
	w.checkProfile("awake", "ada") // this parks the agent

	w.Must("offstage", "profile", "save", "parked", "--from", "agent")
	rig.Equal(t, "the lease is still parked", w.Status().BrowserLeases[0].Parked, true)
	profiles := w.profiles()
	rig.Equal(t, "the number of profiles", len(profiles), 2)
	w.checkDownloadFolder(profiles[1])
	w.checkProfile("parked", "bob")
}

func TestAnInterruptedSaveLosesNothing(t *testing.T) {
	w := newWorld(t)
	h := w.take(want{Headless: true})
	page := h.visit()
	page.logInEverywhere("ada")
	w.Must("offstage", "profile", "save", "work", "--from", h.Lease)
	page.logInEverywhere("bob")
	dir := w.profiles()[0].Path

	save := w.Start("offstage", "profile", "save", "work", "--from", h.Lease, "--replace")
	rig.Await(t, "the browser that writes the profile", func() bool { return len(w.matching(`--user-data-dir=\S*\.draft-`, "")) > 0 })
	w.KillBroker()
	save.Exits(1)
	// The moment between the two renames is too short to hit, so this leaves the folders as a kill then would.
	aside := filepath.Join(w.drafts()[0], "replaced")
	rig.Check(t, os.Mkdir(aside, 0o700))
	rig.Check(t, os.Rename(dir, filepath.Join(aside, filepath.Base(dir))))

	w.Broker("--spares", 0)
	w.checkProfile("work", "ada")
	rig.Await(t, "the draft and its browser to go", func() bool { return w.drafts() == nil && len(w.matching(`\.draft-`, "")) == 0 })
}

func TestAnotherAllocatorRefusesToSave(t *testing.T) {
	w := newWorld(t)
	w.StopBroker()
	w.Broker("--allocator", "static", "--static-endpoint", w.site)
	rig.Match(t, w.Exits(1, "offstage", "profile", "save", "work", "--from", 1).Stderr, `only the local allocator can save.*\(unsupported\)`)
}

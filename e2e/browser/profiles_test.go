//go:build linux

package browser

import (
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/offstage-dev/offstage/internal/browser/chromium"
	"github.com/offstage-dev/offstage/internal/browser/profile"
	"github.com/offstage-dev/offstage/internal/testing/rig"
	"github.com/offstage-dev/offstage/protocol"
)

var work = want{Profile: "work", Headless: true}

func (w *world) folder(name string) string {
	return profile.Store(filepath.Join(w.Home, "profiles")).Dir(name)
}

func TestTheNextHolderGetsTheLoginAndOneFreshTab(t *testing.T) {
	w := newWorld(t)
	first := w.take(want{Profile: "work"})
	p := first.visit()
	p.logIn("ann")
	p.eval(`addEventListener("beforeunload", e => e.preventDefault()); open("/popup"); 0`)
	first.release()

	next := w.take(want{Profile: "work"})
	rig.Equal(t, "the surface", next.Browser.Surface, first.Browser.Surface)
	tabs := w.tabs(w.connect(next.Browser.CDPURL))
	rig.Equal(t, "the number of tabs", len(tabs), 1)
	rig.Equal(t, "the tab", tabs[0].URL, "about:blank")
	rig.Equal(t, "the login", next.visit().login(), as("ann"))
}

func TestALoginSurvivesEveryWayThatItsBrowserCanEnd(t *testing.T) {
	for name, c := range map[string]struct {
		flags  []any
		end    func(h holder)
		reason string
	}{
		"a dead holder, then an idle stop": {[]any{"--idle-ttl", "1ms"}, func(h holder) { _ = h.client.Close(); h.awaitSurfaces(0) }, "idle_ttl"},
		"a reclaim":                        {[]any{"--browsers", 1}, func(h holder) { h.release(); h.take(want{Headless: true}).release() }, "capacity_pressure"},
		"a change of mode":                 {nil, func(h holder) { h.release(); h.take(want{Profile: "work"}).release() }, "mode_change"},
		"an operator":                      {nil, func(h holder) { h.Must("offstage", "end", "--surface", h.Browser.Surface) }, "operator"},
		"stop":                             {nil, func(h holder) { h.StopBroker(); h.Broker() }, "operator"},
		"a killed shim":                    {nil, func(h holder) { rig.Kill(h.matching(`__shim browser`, "")[0]); h.awaitSurfaces(0) }, "surface_failed"},
		"a crash, and no broker returning": {[]any{"--idle-ttl", "1s"}, func(h holder) {
			h.KillBroker()
			rig.Await(h.t, "the browser to end by itself", func() bool { return len(h.Processes()) == 0 })
			h.Broker()
		}, ""},
	} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t, c.flags...)
			h := w.take(work)
			h.visit().logIn("ann")
			c.end(h)
			next := w.take(work)
			if next.Browser.Surface == h.Browser.Surface {
				t.Fatal("the browser was not stopped")
			}
			rig.Equal(t, "the login", next.visit().login(), as("ann"))
			rig.Match(t, w.Log(), "browser "+h.Browser.Surface+` \(work\) is stopped: `+c.reason)
		})
	}
}

func TestARetainedBrowserIsLeftAsItIs(t *testing.T) {
	w := newWorld(t, "--idle-ttl", "1ms", "--browsers", 2)
	h := w.take(want{Profile: "work", Headless: true, Retain: true})
	h.visit().eval(`document.cookie = "session=1"; window.kept = "yes"`)
	h.release()
	// Once a later browser has been stopped by the idle TTL, this browser's own TTL has certainly passed.
	w.take(want{Profile: "other", Headless: true}).release()
	w.Must("offstage", "end", "--idle")
	rig.Equal(t, "the surface left", w.awaitSurfaces(1)[0].Retained, true)

	rig.Equal(t, "the other mode", w.refusal(want{Profile: "work"}).Code, protocol.ProfileMode)
	rig.Equal(t, "a second retention", w.refusal(want{Profile: "other", Retain: true}).Code, protocol.RetainedLimit)
	rig.Match(t, w.Exits(1, "offstage", "profile", "rm", "work").Stderr, "retained")
	rig.Equal(t, "the page", w.tabAt(w.take(work).Browser.CDPURL).eval(`document.cookie + " " + kept`), "session=1 yes")
}

func TestAProfileHasOneHolderAndAnyNumberOfCopies(t *testing.T) {
	w := newWorld(t)
	first := w.take(work)
	original := first.visit()
	original.logIn("ann")
	original.eval(`document.cookie = "session=1"`)
	second := w.Start("offstage", "run", "--profile", "work", "--headless", "--", "true")
	second.AwaitStderr(`waiting for profile "work", held by lease 1 \(holder\)`)

	for range 3 {
		p := w.take(want{Profile: "work", Copy: true, Headless: true}).visit()
		rig.Equal(t, "a copy's cookies", p.eval(`document.cookie.split("; ").sort().join()`), "session=1,user=ann")
		p.logIn("mallory")
	}
	rig.Equal(t, "the original", original.login(), "user=ann; session=1 ann")
	rig.Equal(t, "whom the second waits for", w.Status().Waiters[0].BlockedBy, []int64{first.Lease})
	first.release()
	second.Exits(0)
}

func TestACopyOfAStoppedProfileHasItsStorageAndNoCaches(t *testing.T) {
	w := newWorld(t)
	h := w.take(work)
	h.visit().logIn("ann")
	w.Must("offstage", "end", "--surface", h.Browser.Surface)
	for _, dir := range []string{"Default/Cache", "Default/Code Cache", "Default/Service Worker/CacheStorage", "ShaderCache"} {
		rig.Check(t, os.MkdirAll(filepath.Join(w.folder("work"), dir), 0o700))
		w.Write(filepath.Join(w.folder("work"), dir, "marker"), "")
	}
	c := w.take(want{Profile: "work", Copy: true, Headless: true})
	rig.Equal(t, "the copy's login", c.visit().login(), as("ann"))
	_ = filepath.WalkDir(filepath.Join(w.Home, "browsers"), func(path string, _ fs.DirEntry, _ error) error {
		if filepath.Base(path) == "marker" {
			t.Errorf("%s was copied", path)
		}
		return nil
	})
	c.release()
	rig.Match(t, w.refusal(want{Profile: "absent", Copy: true}).Message, `no profile "absent"`)
	w.awaitNothingLeft()
}

func TestProfilesAreListedAndRemovedByAnyName(t *testing.T) {
	w := newWorld(t, "--browsers", 1)
	names := []string{"..", "Work (José)", "a/b", "\x1b[31m"}
	for _, name := range names {
		w.Must("offstage", "run", "--profile", name, "--headless", "--", "true")
	}
	h := w.take(want{Profile: names[3], Headless: true})
	listing := w.Must("offstage", "profile", "ls")
	rig.Match(t, listing, `(?s)^PROFILE.*\n\\x1b\[31m +lease \d+.*\n\.\. +stopped.*\nWork \(José\) +stopped.*\na/b +stopped`)
	rig.Match(t, w.Exits(1, "offstage", "profile", "rm", names[3]).Stderr, `in use.*held by lease \d+`)
	h.release()

	w.Must("offstage", "profile", "rm", names) // the last of these profiles has a warm browser
	rig.Match(t, w.Exits(1, "offstage", "profile", "rm", "..").Stderr, `there is no profile "\.\."`)
	left, _ := filepath.Glob(filepath.Join(w.Home, "profiles", "*"))
	rig.Equal(t, "the folders left", left, nil)
	w.awaitNothingLeft()
}

func TestAForeignLockIsClearedAndALiveOneRespected(t *testing.T) {
	w := newWorld(t)
	h := w.take(want{Profile: "work"})
	h.visit().logIn("ann")
	w.Must("offstage", "end", "--surface", h.Browser.Surface)
	lock := filepath.Join(w.folder("work"), "SingletonLock")
	rig.Check(t, os.Symlink("another-host-4242", lock))
	h = w.take(want{Profile: "work"})
	rig.Equal(t, "the login", h.visit().login(), as("ann"))
	w.Must("offstage", "end", "--surface", h.Browser.Surface)

	outside := w.startOutsider(w.folder("work"))
	rig.Await(t, "the outsider's lock", func() bool { return exists(lock) })
	owner, _ := os.Readlink(lock)
	rig.Match(t, w.refusal(want{Profile: "work"}).Message, "in use by a browser that offstage did not start")
	rig.Match(t, w.Exits(1, "offstage", "profile", "rm", "work").Stderr, "in use by a browser")
	still, _ := os.Readlink(lock)
	rig.Equal(t, "the lock", still, owner)
	rig.Equal(t, "whether the outsider runs", outside.Running(), true)
}

// startOutsider starts a Chromium that the broker does not manage. Only its desktop is leased.
func (w *world) startOutsider(dir string) *rig.Process {
	flags := append(chromium.Interactive(nil), "--user-data-dir="+dir)
	if os.Geteuid() == 0 {
		flags = append(flags, "--no-sandbox")
	}
	return w.Start("offstage", "run", "--", "sh", "-c", `TMPDIR=$OFFSTAGE_DIR exec chromium "$@"`, "sh", flags, "about:blank")
}

func TestLoginOpensTheProfileOnTheCallersScreen(t *testing.T) {
	w := newWorld(t)
	rig.Need(t, "wmctrl")
	h := w.take(work)
	h.visit().logIn("ann")
	screen, _ := w.Lease(protocol.LeaseRequest{WM: true})
	rig.Match(t, w.Under(screen, "offstage", "profile", "login", "work").Exits(1).Stderr, "in use")
	h.release()

	open := func(page, query string) *rig.Process {
		login := w.Under(screen, "offstage", "profile", "login", "work", w.site+"/"+page+query)
		rig.Await(t, "its window", func() bool { return strings.Contains(w.Under(screen, "wmctrl", "-l").Wait().Stdout, " "+page+" - ") })
		return login
	}
	login := open("sign-in", "")
	rig.Equal(t, "a lease meanwhile", w.refusal(work).Code, protocol.Full)
	w.Under(screen, "wmctrl", "-c", "sign-in").Exits(0)
	login.Exits(0)

	login = open("welcome", "?user=bob")
	w.Must("offstage", "end", w.Status().BrowserLeases[0].Lease)
	login.Exits(1)
	rig.Equal(t, "the cookie set just before the end, and the older storage", w.take(work).visit().login(), "user=bob ann")

	w.Unsetenv("DISPLAY")
	w.Unsetenv("WAYLAND_DISPLAY")
	rig.Match(t, w.Exits(1, "offstage", "profile", "login", "other").Stderr, "no screen")
}

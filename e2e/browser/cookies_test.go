//go:build linux

package browser

import (
	"syscall"
	"testing"

	"github.com/offstage-dev/offstage/internal/browser/devtools"
	"github.com/offstage-dev/offstage/internal/testing/rig"
)

const allCookies = `document.cookie.split("; ").sort().join()`

// signalAll sends a signal to the broker and everything that it started, as a shutdown does, and waits until they have gone.
func (w *world) signalAll(sig syscall.Signal) {
	w.t.Helper()
	rig.Await(w.t, "every process to end", func() bool {
		left := w.Processes()
		for pid := range left {
			_ = syscall.Kill(pid, sig)
		}
		return len(left) == 0
	})
}

func TestCookiesAreSafeOnceTheLeaseHasEnded(t *testing.T) {
	w := newWorld(t)
	r := w.run(nil, "--profile", "work", "--headless")
	r.visit().eval(`document.cookie = "lasting=1; max-age=9999"; document.cookie = "session=1"; document.cookie = "old=1; max-age=9999"`)
	r.finish()
	w.signalAll(syscall.SIGTERM)

	r = w.run(nil, "--profile", "work", "--headless", "--retain")
	rig.Equal(t, "the tabs after TERM", len(w.tabs(r.conn)), 1)
	rig.Equal(t, "the cookies after TERM", r.visit().eval(allCookies), "lasting=1,old=1,session=1")
	// This holder deletes a cookie, opens a browser context of its own, and leaves its tab blocked by a dialog.
	r.eval(`document.cookie = "old=; max-age=0"; document.cookie = "session=2"; setTimeout(() => alert())`)
	var other struct{ BrowserContextID string }
	rig.Check(t, r.conn.Call(w.Context(), "Target.createBrowserContext", nil, &other))
	rig.Check(t, r.conn.Call(w.Context(), "Target.createTarget", devtools.Params{"url": "about:blank", "browserContextId": other.BrowserContextID}, nil))
	r.finish()
	w.signalAll(syscall.SIGKILL)

	r = w.run(nil, "--profile", "work", "--headless")
	rig.Equal(t, "the cookies after KILL", r.visit().eval(allCookies), "lasting=1,session=2")
	r.finish()
}

func TestSessionCookiesOutlastAStopAndReachCopies(t *testing.T) {
	w := newWorld(t)
	h := w.take(want{Profile: "work"})
	h.visit().eval(`document.cookie = "session=1"`)
	w.Must("offstage", "end", "--browser", h.Browser.Surface)
	for _, b := range []want{{Profile: "work", Copy: true, Headless: true}, {Profile: "work"}} {
		page := w.tabAt(w.take(b).Browser.CDPURL)
		rig.Equal(t, "the cookies", page.visit().eval(allCookies), "session=1")
		rig.Equal(t, "the tabs", len(w.tabs(page.conn)), 1)
	}
}

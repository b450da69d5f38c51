//go:build windows

package windows

import (
	"os"
	"path/filepath"
	"testing"

	"golang.org/x/sys/windows"

	"github.com/offstage-dev/offstage/internal/browser/devtools"
	"github.com/offstage-dev/offstage/internal/system/proc"
	"github.com/offstage-dev/offstage/internal/system/win32"
	"github.com/offstage-dev/offstage/internal/testing/rig"
	"github.com/offstage-dev/offstage/protocol"
)

// withChrome starts a broker that finds the fake Chrome in the folder of a per-user Chrome installation.
func withChrome(t *testing.T) *rig.Rig {
	t.Helper()
	r := newRig(t)
	install(r, "fixture", filepath.Join(r.Getenv("LOCALAPPDATA"), `Google\Chrome\Application\chrome.exe`))
	r.Broker("--spares", 0)
	return r
}

func locate(t *testing.T, r *rig.Rig, url string) (w whereabouts) {
	t.Helper()
	conn, err := devtools.Dial(r.Context(), url)
	rig.Check(t, err)
	defer conn.Close()
	rig.Check(t, conn.Call(r.Context(), "Browser.getVersion", nil, &w))
	return w
}

func take(t *testing.T, r *rig.Rig, want protocol.BrowserRequest) (protocol.Grant, whereabouts) {
	t.Helper()
	grant, _ := r.Lease(protocol.LeaseRequest{Browser: &want})
	return grant, locate(t, r, grant.Browser.CDPURL)
}

func exists(path ...string) bool {
	_, err := os.Stat(filepath.Join(path...))
	return err == nil
}

func TestHeadedBrowsersHaveAPoolOfDesktopsOfTheirOwn(t *testing.T) {
	r := withChrome(t)
	prefix := r.Status().Broker.Prefix
	grant, first := take(t, r, protocol.BrowserRequest{})
	_, second := take(t, r, protocol.BrowserRequest{})
	_, headless := take(t, r, protocol.BrowserRequest{Headless: true})
	rig.Equal(t, "the desktops", []string{first.Desktop, second.Desktop, headless.Desktop}, []string{prefix + "browser-1", prefix + "browser-2", "Default"})

	r.Must("offstage", "end", "--surface", grant.Browser.Surface)
	rig.Equal(t, "whether the first, or its folder, is left", rig.Alive(first.PID) || exists(first.Data), false)
	awaitEmpty(t, first.Desktop)
	_, third := take(t, r, protocol.BrowserRequest{})
	rig.Equal(t, "the next browser's desktop", third.Desktop, first.Desktop)
}

func TestABrowserOutlivesItsBrokerAndIsClosedGracefully(t *testing.T) {
	r := withChrome(t)
	url := r.Start("offstage", "run", "--profile", "work", "--", "fixture", "linger", "OFFSTAGE_CDP_URL").AwaitStdout(`(http://\S+)\n`)[1]
	before := locate(t, r, url)
	old := r.KillBroker()
	r.AwaitStatus("a new broker", func(s protocol.Status) bool { return s.Broker.PID != old })
	rig.Equal(t, "the browser at the same URL", locate(t, r, url), before)

	r.StopBroker()
	rig.Equal(t, "whether it runs, and has saved", []bool{rig.Alive(before.PID), exists(before.Data, savedFile)}, []bool{false, true})
}

func TestABrowserWhoseShimIsKilledStillSavesItsProfile(t *testing.T) {
	r := withChrome(t)
	_, browser := take(t, r, protocol.BrowserRequest{Profile: "work", Headless: true})
	rig.Kill(proc.Ancestors(browser.PID)[0])
	r.AwaitStatus("the surface to go", func(s protocol.Status) bool { return len(s.Surfaces) == 0 })
	rig.Equal(t, "whether it runs, and has saved", []bool{rig.Alive(browser.PID), exists(browser.Data, savedFile)}, []bool{false, true})
}

func TestAProfileThatAnotherBrowserHasOpenIsLeftAlone(t *testing.T) {
	r := withChrome(t)
	grant, browser := take(t, r, protocol.BrowserRequest{Profile: "work", Headless: true})
	r.Must("offstage", "end", "--surface", grant.Browser.Surface)
	lock, err := lockProfile(browser.Data)
	rig.Check(t, err)
	const refusal = `"work" is in use by a browser that offstage did not start`
	rig.Match(t, r.Exits(125, "offstage", "run", "--profile", "work", "--", "fixture", "exit", 0).Stderr, refusal)
	rig.Match(t, r.Exits(1, "offstage", "profile", "rm", "work").Stderr, refusal)
	rig.Check(t, windows.Close(lock))
	r.Must("offstage", "profile", "rm", "work")
	rig.Equal(t, "whether the profile is left", exists(browser.Data), false)
}

// awaitEmpty waits until a desktop has no windows. Under Wine, Wine's own windows stay for a second after a program's
// have closed.
func awaitEmpty(t *testing.T, name string) {
	t.Helper()
	rig.Await(t, name+" to be empty", func() bool {
		desktop, err := win32.OpenDesktop(name)
		if err != nil {
			return true
		}
		defer desktop.Close()
		return len(desktop.Windows()) == 0
	})
}

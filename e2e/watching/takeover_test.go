//go:build linux

package watching

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/coder/websocket"

	"github.com/offstage-dev/offstage/internal/browser/devtools"
	"github.com/offstage-dev/offstage/internal/system/hint"
	"github.com/offstage-dev/offstage/internal/testing/rig"
	"github.com/offstage-dev/offstage/protocol"
)

// loginForm has its first field, and nothing else, at the centre of the tab.
const loginForm = `<form onsubmit="window.sent = [user.value, password.value, confirm('Trust <b>this</b>?')].join(' '); return false">
	<input id=user style="position: fixed; inset: 0; margin: auto; width: 40px; height: 20px"><input id=password type=password><button>Log in</button></form>`

func TestTakeOverLogsInToABrowser(t *testing.T) {
	for mode, headless := range map[string]bool{"headless": true, "headed": false} {
		t.Run(mode, func(t *testing.T) {
			w := newWorld(t)
			h := w.browser("agent", protocol.BrowserRequest{Profile: markup, Headless: headless}, "<title>"+markup+"</title>"+filled(teal)+loginForm)
			u := w.signedIn()
			u.sees(card(h.Lease)+" img", teal)
			u.reads("#profiles", markup)
			u.watch(card(h.Lease))
			u.sees("#stage canvas", teal)
			u.reads(".tabs", markup)
			h.eval(fmt.Sprintf("document.body.style.background = %q", orange))
			u.sees("#stage canvas", orange)
			u.click("#stage canvas")
			u.types("unasked")

			u.takeOver()
			u.click("#stage canvas")
			u.types("Zoëx")
			u.press("Backspace", "Tab")
			u.click("#typing textarea")
			u.types("pa55 €")
			u.press("Enter")
			u.click("#enter")
			u.reads("#stage .dialog", "Trust <b>this</b>?")
			u.press("F8")
			u.reads("#stage .dialog", "Take over to answer")
			u.takeOver()
			u.click("#stage .dialog .primary")
			h.await("window.sent", "Zoë pa55 € true")

			h.release()
			u.reads("#stage", fmt.Sprintf("Lease %d has ended", h.Lease), "released")
			u.lacks("#stage canvas")
			u.press("Escape")
			idle := "#surface-" + h.Browser.Surface
			u.reads(idle, "idle", "Stops in ")
			u.click(idle + " .end")
			u.lacks(idle)
			u.reads("#events", "stopped: operator")
		})
	}
}

func TestTheViewerFollowsTabsAndMovesNone(t *testing.T) {
	w := newWorld(t)
	h := w.browser("tabs", protocol.BrowserRequest{}, "<title>first</title>"+filled(teal))
	u := w.signedIn()
	u.watch(card(h.Lease))
	u.sees("#stage canvas", teal)
	rig.Check(t, h.conn.Call(w.Context(), "Target.createTarget", devtools.Params{"url": w.pageOf(filled(orange))}, nil))
	u.sees("#stage canvas", orange)
	h.await("document.visibilityState", "hidden")
	u.click(".tabs [title=first]")
	u.sees("#stage canvas", teal)
	front, err := devtools.RecentTabs(w.Context(), h.Browser.CDPURL)
	rig.Check(t, err)
	rig.Equal(t, "the holder's front tab", front[0].URL, w.pageOf(filled(orange)))
}

func needVNC(t *testing.T) {
	rig.Need(t, "x11vnc")
	if _, err := hint.FindNoVNC(); err != nil {
		rig.Lacks(t, err.Error())
	}
}

func (w *world) vncServers() (pids []int) {
	for pid, command := range w.Processes() {
		if strings.Contains(command, "x11vnc") {
			pids = append(pids, pid)
		}
	}
	return pids
}

// listens reports whether a process has a listening socket of any kind.
func listens(pid int) bool {
	files, _ := filepath.Glob(fmt.Sprintf("/proc/%d/fd/*", pid))
	held := map[string]bool{}
	for _, file := range files {
		target, _ := os.Readlink(file)
		held[target] = true
	}
	for table, columns := range map[string]struct {
		inode     int
		listening string
	}{"tcp": {9, "0A"}, "tcp6": {9, "0A"}, "unix": {6, "00010000"}} {
		text, _ := os.ReadFile("/proc/net/" + table)
		for line := range strings.Lines(string(text)) {
			if f := strings.Fields(line); len(f) > columns.inode && f[3] == columns.listening && held["socket:["+f[columns.inode]+"]"] {
				return true
			}
		}
	}
	return false
}

func TestTakeOverTypesIntoAnXterm(t *testing.T) {
	w := newWorld(t)
	needVNC(t)
	lease := w.desktop("terminal", orange, "cat >typed")
	u := w.signedIn()
	u.sees(card(lease)+" img", orange)
	rig.Equal(t, "VNC servers while nobody watches", w.vncServers(), nil)

	// Open the viewer with the keyboard alone.
	u.press("Tab", "Enter")
	u.reads("#mode", "Watching")
	u.sees("#stage canvas", orange)
	rig.Equal(t, "the broker and x11vnc listen", []bool{listens(w.Status().Broker.PID), listens(w.vncServers()[0])}, []bool{true, false})
	u.click("#stage canvas")
	u.types("unasked")

	u.takeOver()
	u.click("#stage canvas")
	u.types("Hello, X")
	u.click("#typing textarea")
	u.types(" & 4711!")
	u.press("Enter")
	u.click("#enter")
	rig.Await(t, "a line to be typed", func() bool { return strings.HasSuffix(w.Read("typed"), "\n") })
	rig.Equal(t, "what was typed", w.Read("typed"), "Hello, X & 4711!\n")

	u.click("#leave")
	rig.Await(t, "x11vnc to end with its viewer", func() bool { return w.vncServers() == nil })
	u.watch(card(lease))
	before := w.vncServers()[0]
	w.Must("offstage", "restart")
	rig.Await(t, "the viewer to come back", func() bool { now := w.vncServers(); return len(now) == 1 && now[0] != before })
	u.reads("#mode", "Watching")
	w.Must("offstage", "end", lease)
	u.reads("#stage", "Lease "+lease+" has ended")
	u.lacks("#stage canvas")
	rig.Await(t, "x11vnc to end with its lease", func() bool { return w.vncServers() == nil })
}

func TestWithoutNoVNCADesktopIsShownInScreenshots(t *testing.T) {
	w := newWorld(t)
	needVNC(t)
	w.StopBroker()
	w.Setenv("XDG_DATA_DIRS", w.Dir)
	w.Broker()
	lease := w.desktop("terminal", orange, fmt.Sprintf(`until [ -e go ]; do sleep 0.1; done; printf '\033]11;%s\a'; sleep 999`, teal))
	u := w.signedIn()
	u.click(card(lease) + " .screen")
	u.reads("#remark", "noVNC is not installed; install it with")
	u.lacks("#take")
	u.sees("#stage img", orange)
	w.Write("go", "")
	u.sees("#stage img", teal)
}

// dial connects a viewer that, unlike the page, never disconnects by itself.
func (w *world) dial(subject string) *websocket.Conn {
	w.t.Helper()
	key := rig.Match(w.t, w.Must("offstage", "ui", "--print"), `key=(\w+)`)[1]
	conn, _, err := websocket.Dial(w.Context(), w.api.URL+"/ui/view/"+subject, &websocket.DialOptions{Subprotocols: []string{"offstage", "key." + key}}) //nolint:bodyclose // the library closes it
	rig.Check(w.t, err)
	w.t.Cleanup(func() { _ = conn.CloseNow() })
	conn.SetReadLimit(-1)
	return conn
}

// view is like dial, but waits until something has been shown.
func (w *world) view(subject string) *websocket.Conn {
	w.t.Helper()
	conn := w.dial(subject)
	_, _, err := conn.Read(w.Context())
	rig.Check(w.t, err)
	return conn
}

// closeOf waits for the broker to close a viewer, and describes how it did.
func (w *world) closeOf(viewer *websocket.Conn) string {
	w.t.Helper()
	var err error
	for ctx := w.Context(); err == nil; {
		_, _, err = viewer.Read(ctx)
	}
	return err.Error()
}

func (w *world) cutOff(viewer *websocket.Conn) (why string) {
	w.t.Helper()
	return rig.Match(w.t, w.closeOf(viewer), `StatusCode\(4000\) and reason = (.*)`)[1]
}

func TestAViewerKeepsNothingAndIsCutOff(t *testing.T) {
	w := newWorld(t)
	needVNC(t)
	grant, c := w.Lease(protocol.LeaseRequest{Screen: "640x480"})
	viewer := w.view(fmt.Sprint("lease-", grant.Lease))
	rig.Check(t, c.Close())
	rig.Match(t, w.cutOff(viewer), "ended: disconnected")

	profile := protocol.BrowserRequest{Profile: "work", Headless: true}
	h := w.browser("first", profile, "<input id=field autofocus>")
	h.await("document.activeElement.id", "field")
	viewer = w.view(fmt.Sprint("lease-", h.Lease))
	for _, request := range []string{
		`{"method": "Input.insertText", "params": {"text": "unasked"}}`, `{"control": true}`,
		`{"method": "Runtime.evaluate", "params": {"expression": "field.value = 'no input'"}}`, `{"method": "Input.insertText", "params": {"text": "asked"}}`,
	} {
		rig.Check(t, viewer.Write(w.Context(), websocket.MessageText, []byte(request)))
	}
	h.await("field.value", "asked")
	h.release()
	rig.Match(t, w.cutOff(viewer), "ended: released")

	viewer = w.view("surface-" + h.Browser.Surface)
	w.browser("second", profile, "")
	rig.Match(t, w.cutOff(viewer), "is leased")
}

func TestAWatchedBrowserStillGoesIdle(t *testing.T) {
	w := newWorld(t, "--idle-ttl", "2s")
	rig.Await(t, "a viewer to come before the idle stop, and be cut off by it", func() bool {
		h := w.browser("brief", protocol.BrowserRequest{Profile: "work", Headless: true}, "")
		h.release()
		return strings.Contains(w.cutOff(w.dial("surface-"+h.Browser.Surface)), "idle_ttl")
	})
}

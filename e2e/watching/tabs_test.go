//go:build linux

package watching

import (
	"fmt"
	"path/filepath"
	"strings"
	"testing"

	"github.com/coder/websocket"

	"github.com/offstage-dev/offstage/internal/browser/devtools"
	"github.com/offstage-dev/offstage/internal/testing/rig"
	"github.com/offstage-dev/offstage/protocol"
)

func TestTheTabBarWorksLikeABrowsers(t *testing.T) {
	s := newSession(t, protocol.BrowserRequest{})
	h, u := s.h, s.u

	s.step("Enter on a long address goes to all of it")
	long := "<title>long</title>" + strings.Repeat("x", 300)
	s.load(long)
	h.eval("window.old = true")
	u.click("#tools input")
	u.press("Enter")
	h.await("window.old ?? location.href", s.pageOf(long))

	s.step("Back and Forward")
	u.goTo("data:text/html,<title>data</title>")
	u.hasTabs("[data]")
	u.await(find(".forward")+".disabled", "true")
	u.click("#tools [aria-label=Back]")
	u.hasTabs("[long]")
	u.await(find(".forward")+".disabled", "false")
	u.click(".forward")
	u.hasTabs("[data]")

	s.step("a crashed tab says so, also to a later viewer, and can be reloaded")
	s.load("<title>first</title>" + filled(teal))
	rig.Check(t, h.conn.Post(s.Context(), h.session, "Page.crash", nil))
	u.reads("#stage", "This tab has crashed")
	u.lacks("#stage canvas")
	u.click("#leave")
	u.watch(card(h.Lease))
	u.reads("#remark", "crashed. Take over and reload")
	u.takeOver()
	u.click(".reload")
	u.sees("#stage canvas", teal)
	u.lacks("#remark")

	s.step("a blank window that a page opens is followed, until it closes itself")
	s.button(`window.popup = window.open(''); popup.document.title = 'popup'; popup.document.body.style.background = '` + orange.String() + `'; popup.onclick = () => popup.close()`)
	u.hasTabs("first [popup]")
	u.sees("#stage canvas", orange)
	u.click("#stage canvas")
	u.hasTabs("[first]")
	u.sees("#stage canvas", teal)

	s.step("a person who only watches follows it too")
	u.press("F8")
	h.start(`window.popup = window.open(''); popup.document.title = 'popup'`)
	u.hasTabs("first [popup]")
	h.eval("popup.close()")

	s.step("tabs are in the order in which they opened, also for a later viewer")
	for n := range 5 {
		h.openTab(fmt.Sprintf("<title>%d</title>%s", n, filled(orange)))
	}
	u.hasTabs("first 0 1 2 3 [4]")
	u.click("#leave")
	u.watch(card(h.Lease))
	u.hasTabs("first 0 1 2 3 [4]")

	s.step("the tab that is shown is scrolled into view, and keeps its button when a title changes")
	u.setWindow(320, 700)
	u.eval(`window.button = ` + find(".tabs button"))
	const wide = "a title that pushes the other tabs out of sight"
	h.eval(fmt.Sprintf("document.title = %q", wide))
	u.await("button.isConnected && button.textContent", wide)
	h.openTab("<title>last</title>" + filled(orange))
	u.hasTabs(wide + " 0 1 2 3 4 [last]")
	u.await(`(box => box.left >= 0 && box.left < innerWidth - 20)(`+find(".tabs [aria-pressed=true]")+`.getBoundingClientRect())`, "true")
	h.eval(`document.title = "first"`)
	u.setWindow(1200, 800)

	s.step("Save picture saves the tab that is shown")
	h.eval(`document.querySelector("button").remove()`)
	u.click(".tabs [title=first]")
	u.sees("#stage canvas", teal)
	rig.Check(t, u.conn.Call(s.Context(), "Browser.setDownloadBehavior", devtools.Params{"behavior": "allow", "downloadPath": s.Dir}, nil))
	u.click("#save")
	name := fmt.Sprintf("offstage-lease-%d.png", h.Lease)
	rig.Await(t, "the download", func() bool {
		found, _ := filepath.Glob(filepath.Join(s.Dir, name))
		return found != nil && s.Read(name) != ""
	})
	colour, _ := middle(t, s.Read(name))
	rig.Equal(t, "the picture's colour", colour, teal)
	h.await("document.visibilityState", "hidden")
}

func TestAnIdleBrowserHasNoIdleStopWhileItIsControlled(t *testing.T) {
	w := newWorld(t)
	h := w.browser("login", protocol.BrowserRequest{Profile: "work", Headless: true}, "")
	h.release()
	viewer := w.view("surface-" + h.Browser.Surface)
	rig.Check(t, viewer.Write(w.Context(), websocket.MessageText, []byte(`{"control": true}`)))
	rig.Await(t, "the idle stop to be called off", func() bool { return w.Status().Surfaces[0].IdleStop == "" })
	rig.Check(t, viewer.CloseNow())
	rig.Await(t, "the idle stop to be planned again", func() bool { return w.Status().Surfaces[0].IdleStop != "" })
}

//go:build linux

package watching

import (
	"fmt"
	"strings"
	"testing"

	"github.com/offstage-dev/offstage/internal/browser/devtools"
	"github.com/offstage-dev/offstage/internal/testing/rig"
	"github.com/offstage-dev/offstage/protocol"
)

// centred puts an element, and nothing else, where a click on the viewer's canvas lands.
const centred = ` style="position: fixed; inset: 0; margin: auto; width: 200px; height: 60px" `

const dialogBox = "#stage .dialog"

// session is a person in control of a holder's browser. Its cases run one after another, and share both browsers.
type session struct {
	*world
	h holder
	u user
}

func newSession(t *testing.T, b protocol.BrowserRequest) *session {
	w := newWorld(t)
	s := &session{world: w, h: w.browser("agent", b, filled(teal)), u: w.signedIn()}
	s.u.watch(card(s.h.Lease))
	s.u.sees("#stage canvas", teal)
	s.u.takeOver()
	return s
}

// step names a case in the log of a test that fails.
func (s *session) step(name string) {
	s.t.Helper()
	s.t.Log(name)
}

// load shows a page in the holder's first tab, and waits until the viewer shows it too.
func (s *session) load(html string) {
	s.t.Helper()
	s.h.call("Page.navigate", devtools.Params{"url": s.pageOf(html)})
	s.h.await(`location.href + document.readyState`, s.pageOf(html)+"complete")
	s.h.drawn()
	s.u.isAt(s.pageOf(html))
}

// button loads a page whose only button runs a script, and clicks it through the viewer.
func (s *session) button(script string) {
	s.t.Helper()
	s.load(`<title>first</title>` + filled(teal) + `<button` + centred + `onclick="` + script + `"></button>`)
	s.u.click("#stage canvas")
}

// foreignFrame returns a frame from another site, which Chromium runs in another process. It fills the tab. Its page
// can call tell to set window.got in the tab.
func (s *session) foreignFrame(html string) string {
	address := s.pageOf(`<script>const tell = (what) => parent.postMessage(what, "*"); requestAnimationFrame(() => tell("drawn"))</script>` + html)
	return fmt.Sprintf(`<script>onmessage = ({ data }) => window.got = data</script><iframe style="position: fixed; inset: 0; width: 100%%; height: 100%%; border: 0" src="%s"></iframe>`,
		strings.Replace(address, "127.0.0.1", "localhost", 1))
}

// loadFrame loads a foreignFrame, and waits until it gets the mouse. Chromium routes by what it last drew.
func (s *session) loadFrame(html string) {
	s.t.Helper()
	s.load(s.foreignFrame(`<script>addEventListener("mousemove", () => tell("pointed"), { once: true })</script>` + html))
	rig.Await(s.t, "the frame to get the mouse", func() bool {
		s.h.call("Input.dispatchMouseEvent", devtools.Params{"type": "mouseMoved", "x": 20, "y": 20})
		return s.h.eval("window.got") == "pointed"
	})
}

// drawn waits for a frame, because a new page ignores input until it has drawn one.
func (p *tab) drawn() {
	p.t.Helper()
	p.eval(`new Promise((drawn) => requestAnimationFrame(() => requestAnimationFrame(drawn)))`)
}

// start runs a script that may block, and does not wait for it.
func (p *tab) start(script string) {
	p.t.Helper()
	rig.Check(p.t, p.conn.Post(p.Context(), p.session, "Runtime.evaluate", devtools.Params{"expression": script, "userGesture": true}))
}

func (h holder) openTab(html string) string {
	h.t.Helper()
	id, err := h.conn.OpenTab(h.Context(), devtools.Params{"url": h.pageOf(html)})
	rig.Check(h.t, err)
	return id
}

func (h holder) closeTab(id string) {
	h.t.Helper()
	rig.Check(h.t, h.conn.Call(h.Context(), "Target.closeTarget", devtools.Params{"targetId": id}, nil))
}

func (u user) isAt(address string) {
	u.t.Helper()
	u.await(find("#tools input")+".value", address)
}

func (u user) goTo(address string) {
	u.t.Helper()
	u.click("#tools input")
	u.eval("document.activeElement.select()")
	u.call("Input.insertText", devtools.Params{"text": address})
	u.press("Enter")
}

func (u user) hasTabs(titles string) {
	u.t.Helper()
	u.await(`[...document.querySelectorAll(".tabs button")].map((b) => b.ariaPressed === "true" ? "[" + b.title + "]" : b.title).join(" ")`, titles)
}

// asked waits for a dialog that has the focus.
func (u user) asked(texts ...string) {
	u.t.Helper()
	u.reads(dialogBox, texts...)
	u.await(find(dialogBox)+".contains(document.activeElement)", "true")
}

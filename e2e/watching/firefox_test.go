//go:build linux

package watching

import (
	"fmt"
	"path"
	"syscall"
	"testing"

	"github.com/offstage-dev/offstage/internal/testing/rig"
)

const printBiDi = `echo "$OFFSTAGE_BIDI_WS"`

// fox is the client of a Firefox. Its methods fail the test.
type fox struct {
	*rig.BiDi
	w *world
}

func (w *world) foxAt(url string) fox {
	w.t.Helper()
	b, err := rig.DialBiDi(w.Context(), url, nil)
	rig.Check(w.t, err)
	w.t.Cleanup(func() { _ = b.CloseNow() })
	return fox{b, w}
}

func (f fox) call(method string, params rig.Params) (result map[string]string) {
	f.w.t.Helper()
	rig.Check(f.w.t, f.Call(f.w.Context(), method, params, &result))
	return result
}

func (f fox) eval(expression string) string {
	f.w.t.Helper()
	value, err := f.Eval(f.w.Context(), expression)
	rig.Check(f.w.t, err)
	return value
}

// open shows a page in a new tab of a user context.
func (f fox) open(userContext, html string) {
	f.w.t.Helper()
	f.Tab = f.call("browsingContext.create", rig.Params{"type": "tab", "userContext": userContext})["context"]
	rig.Check(f.w.t, f.Visit(f.w.Context(), f.w.pageOf(html)))
}

func TestAFailedRunOfFirefoxOnWaylandLeavesEvidenceAndIsHeld(t *testing.T) {
	w := newWorld(t)
	for _, program := range []string{"firefox-esr", "sway", "ffmpeg"} {
		rig.Need(t, program)
	}
	r := w.begin(printBiDi, "--firefox", "--wayland", "--screen", "1040x800", "--scale", 2, "--artifacts", "out", "--hold-on-failure", "1h")
	address := r.Line()
	script := w.foxAt(address)
	script.open(script.call("browser.createUserContext", rig.Params{})["userContext"],
		filled(teal)+`<textarea style="position: fixed; inset: 0; width: 100%; height: 100%; background: none"></textarea>`)
	rig.Await(t, "the page to have the scale, as only a Wayland client does", func() bool {
		return script.eval("[devicePixelRatio, screen.width, outerWidth <= 600].join()") == "2,520,true"
	})
	w.awaitFrame(r.lease, false, teal)
	w.printAs("--start-debugger-server", "Firefox's line: "+address)
	w.awaitOutput(r.lease, "Firefox's line")
	rig.Check(t, script.CloseNow())
	fmt.Fprintln(r.Stdin, "exit 1")
	link := r.AwaitStderr(heldLink)[2]

	folder := w.evidenceIn(r.Stderr())
	rig.Equal(t, "the files", w.filesIn(folder), "browser.log browser.png browser.webm desktop.log summary.json")
	rig.Equal(t, "whether the picture shows the page", w.colourOf(w.Read(folder+"/browser.png")).near(teal), true)
	rig.Equal(t, "whether the video shows the page", w.videoShows(folder+"/browser.webm", teal), true)
	rig.Equal(t, "the engine", w.summaryIn(folder).Browser.Engine, "firefox")
	rig.Match(t, w.Read(folder+"/browser.log"), `Firefox's line: ws://\S+/\[redacted\]/session\n`)
	w.hasNone(folder, path.Base(path.Dir(address)))

	// The page has outlasted its script, and a person can use it while another client has the session.
	next := w.foxAt(address)
	tabs, err := next.Tabs(w.Context())
	rig.Check(t, err)
	next.Tab = tabs[len(tabs)-1].Context
	u := w.user()
	u.open(link)
	u.sees("#stage canvas", teal)
	u.takeOver()
	u.click("#stage canvas")
	u.types("ada")
	rig.Await(t, "the text to arrive", func() bool { return next.eval(`document.querySelector("textarea").value`) == "ada" })
	r.Signal(syscall.SIGINT)
	r.Exits(1)
}

func TestAHeadlessFirefoxIsWatchedAndRecordedWhileItsHolderHasTheSession(t *testing.T) {
	w := newWorld(t)
	rig.Need(t, "firefox-esr")
	rig.Need(t, "ffmpeg")
	r := w.begin(printBiDi, "--firefox", "--headless", "--no-desktop", "--screen", "500x400", "--watch", "--record", "run.mkv")
	script := w.foxAt(r.Line())
	script.open("default", filled(orange))
	u := w.user()
	u.open(r.AwaitStderr(`watch lease \d+ at (\S+)\n`)[1])
	u.reads("#remark", "cannot be taken over: it is a headless Firefox")
	u.sees("#stage img", orange)
	u.lacks("#take")
	u.click("#leave")
	u.reads(card(r.lease), "Firefox")
	u.sees(card(r.lease)+" img", orange)
	rig.Await(t, "the page to be on film", func() bool { return w.videoShows("run.mkv", orange) })

	// A machine can be too busy to take the last picture in the time that closing waits for it.
	rig.Check(t, script.Visit(w.Context(), "about:blank"))
	rig.Await(t, "a picture of a tab's last change", func() bool {
		script.open("default", "")
		script.eval("void (document.body.style.background = '" + teal.String() + "')")
		script.call("browsingContext.close", rig.Params{"context": script.Tab})
		var frame struct{ PNG []byte }
		rig.Check(t, w.Client().Call(w.Context(), "frame", map[string]any{"lease": r.lease, "wait_ms": 20_000}, &frame))
		return frame.PNG != nil && w.colourOf(string(frame.PNG)).near(teal)
	})
	fmt.Fprintln(r.Stdin, "exit 0")
	r.Exits(0)
}

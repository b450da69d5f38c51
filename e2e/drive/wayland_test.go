//go:build linux

package drive

import (
	"fmt"
	"image"
	"image/color"
	"image/png"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"syscall"
	"testing"

	"github.com/offstage-dev/offstage/internal/desktop/drive"
	"github.com/offstage-dev/offstage/internal/testing/rig"
	"github.com/offstage-dev/offstage/protocol"
)

func newWaylandDesk(t *testing.T, scale float64) *desk {
	t.Helper()
	rig.Need(t, "sway")
	d := &desk{Rig: newRig(t), t: t}
	d.grant, d.holder = d.Lease(protocol.LeaseRequest{DesktopKind: protocol.Wayland, Screen: "1200x900", Scale: scale, Wait: true})
	return d
}

// floats checks that a window is floating, and which of sway's shells it uses: xdg_shell if it is a Wayland client.
func (d *desk) floats(w drive.Window, shell string) {
	d.t.Helper()
	d.Under(d.grant, "swaymsg", fmt.Sprintf("[con_id=%d floating shell=%s] mark seen", w.ID, shell)).Exits(0)
}

func TestAnyTextTypesIntoProgramsOnWayland(t *testing.T) {
	d := newWaylandDesk(t, 0)
	zenity := d.Under(d.grant, rig.Need(t, "zenity"), "--text-info", "--editable", "--title", "GTK")
	w := d.await("GTK")
	d.floats(w, "xdg_shell")
	rig.Equal(t, "GTK's window", []any{w.PID, w.Class, w.Focused}, []any{zenity.PID, "zenity", true})
	d.input("click", w.X+w.Width/2, w.Y+w.Height/3)
	d.input("type", hardText)

	e := d.editor("Qt", 0, 0)
	d.floats(e.Window, "xdg_shell")
	d.input("key", "capslock")
	d.input("type", hardText)
	d.input("key", "a", "capslock", "a", "shift+a")
	rig.Equal(t, "the text in Qt", e.text(), hardText+"AaA")

	rig.Need(t, "Xwayland")
	xterm, typed := d.terminal()
	top := d.windows()[0]
	d.floats(top, "xwayland")
	rig.Equal(t, "the top window's pid", top.PID, xterm.PID)
	d.input("type", hardText)
	rig.Equal(t, "the text in xterm", typed(), hardText)

	d.Must("offstage", "windows", d.grant.Lease, "GTK", "--focus")
	d.input("click", w.X+w.Width-30, w.Y+w.Height-20) // OK
	rig.Equal(t, "the text in GTK", zenity.Exits(0).Stdout, hardText)
}

// A compositor disconnects a program whose unread events fill its socket, as those of this text would.
func TestTypingOnWaylandWaitsForAStoppedProgram(t *testing.T) {
	d := newWaylandDesk(t, 0)
	rig.Match(t, d.Exits(1, "offstage", "input", d.grant.Lease, "type", "lost").Stderr, "no window has the focus")
	e := d.editor("Notes", 0, 0)
	rig.Freeze(t, e.Process.PID)
	text := strings.Repeat("ABCDEFGHI\n", 200)
	typing := d.feed(text, "input", "type")
	rig.Await(t, "the typist to be waiting", func() bool {
		var pauses int
		_, counts, _ := strings.Cut(d.Read(fmt.Sprintf("/proc/%d/io", typing.PID)), "syscr:")
		_, _ = fmt.Sscan(counts, &pauses)
		return pauses > 1000 || !typing.Running() // each look at the program takes several reads
	})
	e.Signal(syscall.SIGCONT)
	typing.Exits(0)
	rig.Equal(t, "the text", e.text(), text)
}

func TestThePointerAndClipboardOnAScaledWaylandDesktop(t *testing.T) {
	d := newWaylandDesk(t, 2)
	e := d.editor("Canvas", 0, 0)
	rig.Equal(t, "the window's size in pixels", image.Pt(e.Width, e.Height), image.Pt(600, 400))
	// A Wayland program does not know where its window is, and counts in units of two pixels.
	d.input("click", e.X+120, e.Y+200)
	e.expect("press left 60,100", "release left 60,100")
	d.input("click", e.X+200, e.Y+200, "--button", "right", "--hold", "ctrl+shift")
	e.expect("press ctrl+shift+right 100,100", "release ctrl+shift+right 100,100")
	d.input("drag", e.X+100, e.Y+240, e.X+502, e.Y+346, "--button", "middle")
	e.expect("press middle 50,120", "release middle 251,173")
	d.input("scroll", e.X+140, e.Y+220, "down", 1)
	rig.Match(t, e.Line(), `wheel 0/-\d+ 70,110`)
	d.input("scroll", e.X+140, e.Y+220, "left", 1, "--hold", "ctrl")
	rig.Match(t, e.Line(), `wheel ctrl\+[1-9]\d*/0 70,110`)
	d.input("click", e.X+280, e.Y+200, "--count", 2)
	e.expect("press left 140,100", "release left 140,100", "double left 140,100", "release left 140,100")
	rig.Match(t, d.Exits(1, "offstage", "input", d.grant.Lease, "click", 1200, 0).Stderr, "runs from 0,0 to 1199,899")

	rig.Equal(t, "an empty clipboard", d.clipboard(), "")
	d.Must("offstage", "clipboard", d.grant.Lease, "--set", hardText)
	holders := d.holders()
	rig.Await(t, "Qt to paste", func() bool {
		d.input("key", "ctrl+a", "ctrl+v")
		return e.text() == hardText
	})
	d.input("type", "!")
	d.input("key", "ctrl+a", "ctrl+c")
	rig.AwaitGone(t, holders...)
	rig.Equal(t, "what Qt copied", d.clipboard(), hardText+"!")
	long := strings.Repeat(hardText, 1000) // more than a pipe holds
	d.feed(long, "clipboard", "--set").Exits(0)
	rig.Equal(t, "whether a long text comes back", d.clipboard() == long, true)
	d.Must("offstage", "clipboard", d.grant.Lease, "--set", "")
	rig.Equal(t, "a cleared clipboard", d.clipboard(), "")
}

// find returns the rectangle around the pixels of one colour in a screenshot.
func (d *desk) find(want color.Color) (found image.Rectangle) {
	d.Must("offstage", "screenshot", d.grant.Lease, "-o", "shot.png")
	m, err := png.Decode(strings.NewReader(d.Read("shot.png")))
	rig.Check(d.t, err)
	for y := range m.Bounds().Dy() {
		for x := range m.Bounds().Dx() {
			if m.At(x, y) == want {
				found = found.Union(image.Rect(x, y, x+1, y+1))
			}
		}
	}
	return found
}

func TestChromiumTakesAClickWhereAScaledScreenshotShowsItsTarget(t *testing.T) {
	d := newWaylandDesk(t, 2)
	posted := make(chan string, 1)
	site := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if text, _ := io.ReadAll(r.Body); r.Method == http.MethodPost {
			posted <- string(text)
			return
		}
		fmt.Fprint(w, `<!doctype html><meta charset=utf-8><title>Page</title>
			<div style="position:fixed;left:90px;top:50px;width:4px;height:4px;background:#f08020"
				onclick="document.title = 'Clicked at ' + devicePixelRatio; field.focus()"></div>
			<textarea id=field cols=2></textarea><input id=secret type=password size=2>
			<script>
				onmousedown = () => false // a later click that misses leaves the focus in the field
				onkeydown = (event) => { if (event.key == 'F2') fetch('/', {method: 'POST', body: field.value + secret.value}) }
			</script>`)
	}))
	defer site.Close()
	d.Start("offstage", "exec", d.grant.Lease, "--", rig.Need(t, "chromium"), "--no-sandbox", "--disable-gpu", "--no-first-run",
		"--disable-background-networking", "--disable-component-update", "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
		"--force-color-profile=srgb", "--password-store=basic", "--window-size=400,300", "--user-data-dir="+d.Dir+"/chromium", "--app="+site.URL)
	d.floats(d.await("Page"), "xdg_shell")
	rig.Await(t, "a click on a target of 8 by 8 pixels to reach it", func() bool {
		d.input("move", 0, 0) // the pointer would cover the target
		if target := d.find(color.RGBA{0xf0, 0x80, 0x20, 0xff}); target.Size() == image.Pt(8, 8) {
			d.input("click", target.Min.X+4, target.Min.Y+4)
		}
		return d.windows()[0].Title == "Clicked at 2"
	})
	text := strings.ReplaceAll(hardText, "\t", " ") // a tab would leave the field
	d.input("type", text)
	d.input("key", "tab")
	d.input("type", "pä😀s")
	d.input("key", "f2")
	select {
	case got := <-posted:
		rig.Equal(t, "the text", got, text+"pä😀s")
	case <-d.Context().Done():
		t.Fatal("the page did not get the F2 key")
	}
}

func TestAnAgentWorksOnWayland(t *testing.T) {
	rig.Need(t, "sway")
	rig.Need(t, "zenity")
	a := newAgent(t, "--wayland", "--scale", "1.5", "--screen", "600x420")
	form := a.launch("sh", "-c", "DISPLAY= zenity --entry --title Name > saved; echo status $?")
	empty := a.call("screenshot", nil).picture
	rig.Equal(t, "the screenshot's size", empty.Bounds().Size(), image.Pt(600, 420))
	a.call("type", args{"text": "Zoë 東京"})
	rig.Await(t, "a screenshot to show the typing", func() bool {
		return differ(empty, a.call("screenshot", nil).picture, image.Rect(form.X, form.Y, form.X+form.Width, form.Y+form.Height))
	})
	a.call("click", args{"x": form.X + form.Width - 45, "y": form.Y + form.Height - 30})
	a.awaitLog("status 0")
	rig.Equal(t, "the saved text", a.Read("saved"), "Zoë 東京\n")
}

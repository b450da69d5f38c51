//go:build linux

package watching

import (
	"fmt"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/offstage-dev/offstage/internal/browser/devtools"
	"github.com/offstage-dev/offstage/internal/testing/rig"
	"github.com/offstage-dev/offstage/protocol"
)

func TestTakeOverPointsAndTypesInOrderUnderAWindowManager(t *testing.T) {
	w := newWorld(t)
	needVNC(t)
	rig.Need(t, "openbox")
	const python = "/usr/bin/python3"
	if exec.Command(python, "-c", "import PyQt5").Run() != nil {
		rig.Lacks(t, "python3-pyqt5 is not installed")
	}
	grant, _ := w.Lease(protocol.LeaseRequest{Screen: "800x400", WM: true, Wait: true})
	editor := func(title string, x int) *rig.Process {
		p := w.Under(grant, python, filepath.Join(rig.Root(), "e2e", "drive", "testdata", "editor.py"), title, x, 100)
		t.Cleanup(p.Kill)
		w.Must("offstage", "windows", grant.Lease, title, "--wait", "--timeout", rig.Timeout.String())
		return p
	}
	left, right := editor("left", 50), editor("right", 450)
	reports := func(editor *rig.Process, patterns ...string) {
		t.Helper()
		for _, pattern := range patterns {
			rig.Match(t, rig.Decode[string](t, editor.Line()), "^"+pattern+"$")
		}
	}

	u := w.signedIn()
	u.watch(card(grant.Lease))
	u.takeOver()
	var originX, originY, scale float64
	u.awaitThat(`(box => box.width > 2 && [box.x, box.y, box.width / 800].join(" "))(`+find("#stage canvas")+`.getBoundingClientRect())`, "a size", func(got string) bool {
		_, err := fmt.Sscan(got, &originX, &originY, &scale)
		return err == nil
	})
	at := func(x float64, more devtools.Params) devtools.Params {
		more["x"], more["y"] = originX+x*scale, originY+200*scale
		return more
	}
	const ctrl = 2
	mouse := func(x float64, button string, modifiers int, kinds ...string) {
		for _, kind := range kinds {
			u.call("Input.dispatchMouseEvent", at(x, devtools.Params{"type": kind, "button": button, "clickCount": 1, "modifiers": modifiers}))
		}
	}
	click := func(x float64, button string, modifiers int) {
		mouse(x, button, modifiers, "mousePressed", "mouseReleased")
	}
	save := func() { u.strike(devtools.Params{"key": "s", "code": "KeyS", "modifiers": ctrl}) }
	// A place is right to within the few pixels that scaling loses.
	const leftPlace, rightPlace = ` (19\d|20\d),(19\d|20\d)`, ` (59\d|60\d),(19\d|20\d)`

	// Each click moves the focus, and nothing waits for the desktop in between.
	click(200, "left", 0)
	u.types(pangram)
	save()
	click(600, "left", 0)
	u.call("Input.insertText", devtools.Params{"text": farText})
	save()
	click(200, "right", ctrl)
	reports(left, "press left"+leftPlace, "release left"+leftPlace, pangram, `press ctrl\+right`+leftPlace, `release ctrl\+right`+leftPlace)
	reports(right, "press left"+rightPlace, "release left"+rightPlace, farText)

	u.call("Input.dispatchMouseEvent", at(200, devtools.Params{"type": "mouseWheel", "deltaX": 0, "deltaY": 120}))
	reports(left, "wheel 0/-120"+leftPlace)
	mouse(200, "middle", 0, "mousePressed")
	mouse(600, "middle", 0, "mouseMoved", "mouseReleased")
	reports(left, "press middle"+leftPlace, "release middle"+rightPlace)

	// A finger taps, or rests for a right click, or rests and then drags.
	began := float64(time.Now().Unix())
	touch := func(kind string, seconds float64, places ...float64) {
		points := []devtools.Params{}
		for _, x := range places {
			points = append(points, at(x, devtools.Params{}))
		}
		u.call("Input.dispatchTouchEvent", devtools.Params{"type": kind, "touchPoints": points, "timestamp": began + seconds})
	}
	touch("touchStart", 0, 600)
	touch("touchEnd", 0.1)
	reports(right, "press left"+rightPlace, "release left"+rightPlace)
	touch("touchStart", 1, 600)
	touch("touchEnd", 2)
	reports(right, "press right"+rightPlace, "release right"+rightPlace)
	touch("touchStart", 3, 200)
	touch("touchMove", 4, 600)
	touch("touchEnd", 5)
	reports(left, "press left"+leftPlace, "release left"+rightPlace)

	// The letters of a password do not stay in the desktop's layout.
	u.press("F8")
	rig.Await(t, "the borrowed keys to be given back", func() bool {
		return !strings.Contains(w.Under(grant, "xprop", "-root").Exits(0).Stdout, "_OFFSTAGE_BORROWED_KEYS(")
	})
}

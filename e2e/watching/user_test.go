//go:build linux

package watching

import (
	"fmt"
	"strings"

	"github.com/offstage-dev/offstage/internal/browser/devtools"
	"github.com/offstage-dev/offstage/internal/testing/rig"
	"github.com/offstage-dev/offstage/protocol"
)

// user has the page open, and uses it with a real mouse and keyboard.
type user struct{ *tab }

// user leases a browser from a separate broker, so that the browser has no card on the page under test.
func (w *world) user() user {
	w.t.Helper()
	rig.Need(w.t, "chromium")
	elsewhere := rig.New(w.t)
	elsewhere.Broker("--spares", 0)
	grant, _ := elsewhere.Lease(protocol.LeaseRequest{Browser: &protocol.BrowserRequest{Headless: true}})
	u := user{w.tabAt(grant.Browser.CDPURL)}
	u.call("Page.enable", nil)
	u.call("Page.addScriptToEvaluateOnNewDocument", devtools.Params{"source": `
		window.faults = [];
		addEventListener("error", (e) => faults.push(e.message));
		addEventListener("unhandledrejection", (e) => faults.push(String(e.reason)));
		addEventListener("securitypolicyviolation", (e) => faults.push(e.violatedDirective));`})
	w.t.Cleanup(func() {
		if faults, err := u.try(`faults.join("\n")`); faults != "" {
			w.t.Errorf("the page's own errors: %s (%v)", faults, err)
		}
	})
	return u
}

func (w *world) signedIn() user {
	w.t.Helper()
	u := w.user()
	u.open(w.Must("offstage", "ui", "--print"))
	u.reads("#pulse", "Live")
	return u
}

func (u user) open(link string) {
	u.t.Helper()
	u.call("Page.navigate", devtools.Params{"url": "about:blank"})
	u.call("Page.navigate", devtools.Params{"url": link})
}

func find(selector string) string { return fmt.Sprintf("document.querySelector(%q)", selector) }

func card(lease any) string { return fmt.Sprint("#lease-", lease) }

// reads waits until an element is visible and contains all the given texts.
func (u user) reads(selector string, texts ...string) {
	u.t.Helper()
	for _, text := range texts {
		u.awaitThat(fmt.Sprintf("(e => e.checkVisibility() && e.textContent)(%s)", find(selector)), text, func(got string) bool { return strings.Contains(got, text) })
	}
}

func (u user) lacks(selector string) {
	u.t.Helper()
	u.await(find(selector)+"?.checkVisibility() ?? false", "false")
}

// sees waits until a picture has a colour, near its top right corner.
func (u user) sees(selector string, want rgb) {
	u.t.Helper()
	u.awaitThat(fmt.Sprintf(`(picture => {
		const pen = new OffscreenCanvas(10, 10).getContext("2d");
		pen.drawImage(picture, 0, 0, 10, 10);
		return picture.checkVisibility({ opacityProperty: true }) && pen.getImageData(8, 3, 1, 1).data.join(" ");
	})(%s)`, find(selector)), want.String(), func(got string) bool {
		var r, g, b rgb
		_, err := fmt.Sscan(got, &r, &g, &b)
		return err == nil && want.near(r<<16|g<<8|b)
	})
}

// click waits until the centre of an element can be clicked, and then clicks it.
func (u user) click(selector string) {
	u.t.Helper()
	var x, y float64
	u.awaitThat(fmt.Sprintf(`(e => {
		e.scrollIntoView({ block: "nearest" });
		const box = e.getBoundingClientRect(), x = box.x + box.width / 2, y = box.y + box.height / 2;
		return (e.inert || e.contains(document.elementFromPoint(x, y))) && box.width > 2 && x + " " + y;
	})(%s)`, find(selector)), "a place to click", func(got string) bool {
		_, err := fmt.Sscan(got, &x, &y)
		return err == nil
	})
	u.call("Input.dispatchMouseEvent", devtools.Params{"type": "mouseMoved", "x": x, "y": y})
	for _, kind := range []string{"mousePressed", "mouseReleased"} {
		u.call("Input.dispatchMouseEvent", devtools.Params{"type": kind, "x": x, "y": y, "button": "left", "clickCount": 1})
	}
}

var keyCodes = map[string]int{"Backspace": 8, "Tab": 9, "Enter": 13, "Escape": 27, "F8": 119}

// press presses named keys.
func (u user) press(keys ...string) {
	u.t.Helper()
	for _, key := range keys {
		u.strike(devtools.Params{"key": key, "code": key, "windowsVirtualKeyCode": keyCodes[key], "text": map[string]string{"Enter": "\r"}[key]})
	}
}

func (u user) types(text string) {
	u.t.Helper()
	for _, c := range text {
		u.strike(devtools.Params{"key": string(c), "text": string(c)})
	}
}

func (u user) strike(key devtools.Params) {
	u.t.Helper()
	for _, key["type"] = range []string{"keyDown", "keyUp"} {
		u.call("Input.dispatchKeyEvent", key)
	}
}

func (u user) watch(card string) {
	u.t.Helper()
	u.click(card + " .screen")
	u.reads("#mode", "Watching")
}

func (u user) takeOver() {
	u.t.Helper()
	u.click("#take")
	u.reads("#mode", "You are in control")
}

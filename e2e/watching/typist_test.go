//go:build linux

package watching

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/jezek/xgb/xproto"

	"github.com/offstage-dev/offstage/internal/browser/devtools"
	"github.com/offstage-dev/offstage/internal/desktop/drive"
	"github.com/offstage-dev/offstage/internal/desktop/xclient"
	"github.com/offstage-dev/offstage/internal/testing/rig"
	"github.com/offstage-dev/offstage/protocol"
)

// typist has the page open in a headed browser, and uses the keyboard and mouse of that browser's X server. Keys
// therefore pass through a real layout, real locks and the browser's own handling of dead keys.
type typist struct {
	user
	home  *rig.Rig
	grant protocol.Grant
	x     *xclient.Conn
}

func (w *world) typist() typist {
	w.t.Helper()
	rig.Need(w.t, "setxkbmap")
	rig.Need(w.t, "openbox")
	p := typist{home: rig.New(w.t)}
	p.home.Setenv("NO_AT_BRIDGE", "1")
	p.home.Broker("--spares", 0)
	p.grant, _ = p.home.Lease(protocol.LeaseRequest{Screen: "900x700", WM: true, Wait: true})
	browser := p.home.Start("offstage", "exec", p.grant.Lease, "--", rig.Need(w.t, "chromium"), "--no-sandbox", "--disable-gpu", "--no-first-run",
		"--disable-background-networking", "--disable-component-update", "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
		"--password-store=basic", "--user-data-dir="+p.home.Dir+"/chromium", "--remote-debugging-port=0", "--test-type", "--kiosk", w.Must("offstage", "ui", "--print"))
	w.t.Cleanup(func() { p.home.Must("offstage", "end", p.grant.Lease) })
	endpoint := "http://" + browser.AwaitStderr(`DevTools listening on ws://([\d.:]+)/`)[1]
	rig.Await(w.t, "the browser's first tab", func() bool {
		tabs, _ := devtools.RecentTabs(w.Context(), endpoint)
		return len(tabs) > 0
	})
	p.user = user{w.tabAt(endpoint)}
	p.reads("#pulse", "Live")
	p.await("[document.hasFocus(), screen.height - innerHeight < 2].join()", "true,true")
	p.x = w.connectTo(p.grant)
	return p
}

func (w *world) connectTo(grant protocol.Grant) *xclient.Conn {
	w.t.Helper()
	x, err := xclient.Dial(context.Background(), grant.Env)
	rig.Check(w.t, err)
	w.t.Cleanup(x.Close)
	rig.Check(w.t, x.EnableInput())
	return x
}

// keycode returns the code of the key that has a name on a US keyboard.
func keycode(name string) byte {
	for first, row := range map[byte]string{10: "1234567890-=", 24: "qwertyuiop[]", 38: "asdfghjkl;'`", 52: "zxcvbnm,./"} {
		if i := strings.Index(row, name); i >= 0 && len(name) == 1 {
			return first + byte(i)
		}
	}
	code, known := map[string]byte{
		"Escape": 9, "Backspace": 22, "Tab": 23, "Enter": 36, "Ctrl": 37, "Shift": 50, "Alt": 64, "Space": 65, "CapsLock": 66,
		"F8": 74, "NumLock": 77, "Pad4": 83, "Pad1": 87, "PadEnter": 104, "AltGr": 108, "Left": 113, "Insert": 118,
	}[name]
	if !known {
		panic("no key is named " + name)
	}
	return code
}

// keys strikes keys such as "a Shift+b Enter", which are named for their places on a US keyboard.
func (p typist) keys(chords string) {
	p.t.Helper()
	for chord := range strings.FieldsSeq(chords) {
		names := strings.Split(chord, "+")
		for _, name := range names {
			p.x.Fake(xproto.KeyPress, keycode(name))
		}
		for _, name := range slices.Backward(names) {
			p.x.Fake(xproto.KeyRelease, keycode(name))
		}
	}
	p.settle()
}

func (p typist) settle() {
	p.t.Helper()
	p.x.DiscardEvents()
	_, err := p.x.AwaitReader(p.Context(), p.x.KeyWindow(), rig.Timeout)
	rig.Check(p.t, err)
}

// holding runs do while a key is down.
func (p typist) holding(key string, do func()) {
	p.x.Fake(xproto.KeyPress, keycode(key))
	do()
	p.x.Fake(xproto.KeyRelease, keycode(key))
	p.settle()
}

// pointAt moves the pointer to about the centre of an element.
func (p typist) pointAt(selector string) {
	p.t.Helper()
	var x, y float64
	p.awaitThat(fmt.Sprintf(`(box => box.width > 2 && [box.x + box.width / 2, box.y + box.height / 2].join(" "))(%s.getBoundingClientRect())`,
		find(selector)), "a place to point at", func(got string) bool {
		_, err := fmt.Sscan(got, &x, &y)
		return err == nil
	})
	// Two clicks in one place would be a double click on a fast machine, and two single ones on a slow one.
	now, err := xproto.QueryPointer(p.x.X, p.x.Root).Reply()
	rig.Check(p.t, err)
	if int(now.RootX) == int(x) && int(now.RootY) == int(y) {
		x += 10
	}
	p.x.MovePointer(int(x), int(y))
}

// clicks clicks the centre of an element with the X server's pointer.
func (p typist) clicks(selector string) {
	p.t.Helper()
	p.pointAt(selector)
	// In the browser, a key could overtake the click.
	p.eval(`window.clicked = false; addEventListener("mouseup", () => (clicked = true), { capture: true, once: true })`)
	p.button(xproto.ButtonPress, 1)
	p.button(xproto.ButtonRelease, 1)
	p.await("clicked", "true")
}

func (p typist) button(event, number byte) {
	p.t.Helper()
	p.x.Fake(event, number)
	rig.Check(p.t, p.x.AwaitWM(p.Context()))
	p.settle()
}

func (p typist) layout(name string) {
	p.t.Helper()
	p.home.Must("offstage", "exec", p.grant.Lease, "--", "setxkbmap", name)
	p.settle()
}

// copies puts text on the typist's own clipboard.
func (p typist) copies(text string) {
	p.t.Helper()
	desktop, err := drive.Of(p.grant, drive.Clipboard)
	rig.Check(p.t, err)
	_, err = desktop.SetClipboard(p.Context(), text)
	rig.Check(p.t, err)
	p.settle()
}

// composes enters text as an input method does: it shows each draft in turn, and then commits the result.
func (p typist) composes(result string, drafts ...string) {
	p.t.Helper()
	for _, draft := range drafts {
		p.call("Input.dispatchKeyEvent", devtools.Params{"type": "rawKeyDown", "key": "Process", "windowsVirtualKeyCode": 229})
		p.call("Input.imeSetComposition", devtools.Params{"text": draft, "selectionStart": 1, "selectionEnd": 1})
	}
	p.call("Input.dispatchKeyEvent", devtools.Params{"type": "rawKeyDown", "key": "Enter", "code": "Enter", "windowsVirtualKeyCode": 229})
	p.call("Input.insertText", devtools.Params{"text": result})
	p.call("Input.dispatchKeyEvent", devtools.Params{"type": "keyUp", "key": "Enter", "code": "Enter", "windowsVirtualKeyCode": 13})
}

// sends pastes text into the box at the bottom of the viewer, and presses Enter there.
func (p typist) sends(text string) {
	p.t.Helper()
	p.copies(text)
	p.clicks("#typing textarea")
	p.keys("Ctrl+v")
	p.await(find("#typing textarea")+".value !== ''", "true")
	p.keys("Enter")
	p.await(find("#typing textarea")+".value", "")
}

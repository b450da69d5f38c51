//go:build linux

package watching

import (
	"fmt"
	"strings"
	"testing"

	"github.com/jezek/xgb/xproto"

	"github.com/offstage-dev/offstage/internal/browser/devtools"
	"github.com/offstage-dev/offstage/internal/testing/rig"
	"github.com/offstage-dev/offstage/protocol"
)

const (
	pangram = "Съешь же ещё этих мягких французских булок, да выпей чаю"
	// farText has characters that no key of a Latin layout types.
	farText = "日本語 😀 ﬁ€"
)

// typesExactly checks the ways of typing that give the same text on every screen. The function arrived waits for the
// text that the screen has got since its last call.
func (p typist) typesExactly(arrived func(want string)) {
	p.keys("CapsLock a b c Shift+x 1 CapsLock d e f")
	arrived("ABCx1def")
	p.keys("NumLock Pad1 Pad4 NumLock Shift+1 Shift+, Space")
	arrived("14!< ")

	p.layout("de")
	p.keys("= e ` a = Shift+e ` Space AltGr+q AltGr+e y ; - Shift+7")
	arrived("éâÉ^@€zöß/")
	p.layout("ru")
	p.keys("Shift+g h b d t n")
	arrived("Привет")
	p.copies("pasted in Russian")
	p.keys("Ctrl+v")
	arrived("pasted in Russian")
	p.layout("us")

	p.composes("日本", "に", "にほん")
	p.composes("", "x") // cancelled
	p.composes("한", "ㅎ", "하")
	p.keys(".")
	arrived("日本한.")

	for _, paste := range []string{"Ctrl+v", "Shift+Insert", "Ctrl+Shift+v"} {
		p.copies(paste + farText)
		p.keys("a " + paste + " b")
		arrived("a" + paste + farText + "b")
	}

	// The keys must not overtake the text, which takes far longer to send.
	p.sends(pangram)
	p.clicks("#stage canvas")
	p.keys("1")
	arrived(pangram + "1")
	p.clicks("#typing textarea")
	p.composes("語", "ご") // its Enter must not send the box
	p.keys("a Escape Escape b")
	p.await(find("#typing textarea")+".value", "語ab")
	p.reads("#mode", "You are in control")
	p.keys("Enter")
	arrived("語ab")
	p.keys("c")
	p.clicks("#typing button")
	p.await("document.activeElement.className", "keys")
	p.keys("Space d")
	p.clicks("#mode")
	p.await("document.activeElement.className", "keys")
	p.keys("e")
	arrived("c de")

	for _, handBack := range []func(){func() { p.keys("F8") }, func() { p.clicks("#take") }} {
		handBack()
		p.reads("#mode", "Watching")
		p.keys("a Space b Enter")
		p.clicks("#stage canvas")
		p.keys("c Space d Enter Ctrl+v")
		p.reads("#mode", "Watching")
		p.clicks("#take")
		p.keys("o k")
		arrived("ok")
	}

	p.copies(strings.Repeat("x", 100_001))
	p.keys("Ctrl+v 2")
	p.reads("#toast", "the text has 100001 characters, and the limit is 100000")
	arrived("2")
}

// follow returns a function that waits until read gives all that it gave before, and then want.
func follow(t *testing.T, read func() string) (arrived func(want string)) {
	var before int
	return func(want string) {
		t.Helper()
		var got string
		defer func() {
			if t.Failed() {
				t.Logf("the screen got %.300q", got)
			}
		}()
		rig.Await(t, fmt.Sprintf("%.100q to arrive", want), func() bool {
			all := read()
			got = all[min(before, len(all)):]
			return len(got) >= len(want) || !strings.HasPrefix(want, got)
		})
		rig.Equal(t, "what arrived", got, want)
		before += len(got)
	}
}

func TestTakeOverTypesExactlyOnADesktop(t *testing.T) {
	w := newWorld(t)
	needVNC(t)
	w.Setenv("LC_ALL", "C.UTF-8")
	lease := w.desktop("terminal", orange, "stty raw -echo; cat >typed")
	grant := protocol.Grant{Env: map[string]string{}}
	for _, name := range []string{"DISPLAY", "XAUTHORITY"} {
		grant.Env[name] = w.Must("offstage", "exec", lease, "--", "printenv", name)
	}
	x := w.connectTo(grant)
	holds := func(what string, want uint16) {
		t.Helper()
		rig.Await(t, "the desktop to hold "+what, func() bool {
			pointer, err := xproto.QueryPointer(x.X, x.Root).Reply()
			return err == nil && pointer.Mask == want
		})
	}
	p := w.typist()
	p.watch(card(lease))
	p.sees("#stage canvas", orange)
	w.Must("sh", "-c", "until [ -e typed ]; do sleep 0.05; done")
	p.takeOver()
	p.clicks("#stage canvas")
	arrived := follow(t, func() string { return w.Read("typed") })
	p.typesExactly(arrived)

	p.keys("Ctrl+c CapsLock Ctrl+a CapsLock Escape Tab Shift+Tab Left Shift+Left Pad4 Enter PadEnter")
	arrived("\x03\x01\x1b\t\x1b[Z\x1b[D\x1b[1;2D\x1b[D\r\r")
	p.sends("one\r\n\ttwo\nthree")
	arrived("one\r\ttwo\rthree")
	p.clicks("#stage canvas")
	long := strings.Repeat("0123456789 Lorem Ipsum.\n", 400)
	p.copies(long)
	p.keys("Ctrl+v")
	arrived(strings.ReplaceAll(long, "\n", "\r"))
	rig.Equal(t, "the desktop's clipboard", w.Must("offstage", "clipboard", lease), "")
	p.copies("a\x1bb")
	p.keys("Ctrl+v")
	p.reads("#toast", "the control character U+001B")
	p.copies("")
	p.keys("Ctrl+v")
	arrived("\x16") // with nothing to paste, the key itself is sent
	// Without a key code, Chromium does not take this for a paste, as Firefox does not if it has only a Russian layout.
	p.strike(devtools.Params{"key": "м", "code": "KeyV", "modifiers": 2})
	p.reads("#toast", "press Shift+Insert")

	// The desktop's own lock and layout make no difference, and stay as they are.
	w.Must("offstage", "exec", lease, "--", "setxkbmap", "de")
	w.Must("offstage", "input", lease, "key", "capslock")
	p.keys("y Shift+z Shift+2 [ CapsLock a F8 CapsLock")
	arrived("yZ@[A")
	holds("only its own Caps Lock", xproto.ModMaskLock)
	w.Must("offstage", "input", lease, "key", "capslock")

	// Nothing stays pressed, however the person leaves.
	p.takeOver()
	for _, leave := range []func(){
		func() { p.eval(find("#typing textarea") + ".focus()") },
		func() { p.keys("F8"); p.reads("#mode", "Watching"); p.takeOver() },
		func() { p.call("Page.navigate", map[string]any{"url": "about:blank"}) },
	} {
		p.clicks("#stage canvas")
		p.holding("Shift", func() {
			p.button(xproto.ButtonPress, 1)
			holds("Shift and the button", xproto.ModMaskShift|xproto.ButtonMask1)
			leave()
			holds("nothing", 0)
			p.button(xproto.ButtonRelease, 1)
		})
	}
	if log := w.Log(); strings.Contains(log, "Lorem") || strings.Contains(log, "pasted in") {
		t.Errorf("the log has typed text:\n%s", log)
	}
}

// codeField is six boxes of one digit each, which a script joins up.
func codeField(script string) string {
	return strings.Repeat("<input maxlength=1 size=1>", 6) + `<script>
		const boxes = [...document.querySelectorAll("input")], next = (e) => boxes[boxes.indexOf(e.target) + 1]?.focus();
		const fill = (e) => [...e.clipboardData.getData("text")].forEach((digit, i) => (boxes[i].value = digit));
		const report = () => top.postMessage(boxes.map((box) => box.value).join(""), "*");
		setInterval(report, 50);
		` + script + `; boxes[0].focus()</script>`
}

func TestTakeOverTypesExactlyInABrowser(t *testing.T) {
	w := newWorld(t)
	h := w.browser("form", protocol.BrowserRequest{Headless: true}, `<textarea id=area style="position: fixed; inset: 0; width: 100%; height: 100%; font-size: 4px; background: `+teal.String()+`"></textarea>
		<script>const down = new Set(); onkeydown = (e) => down.add(e.code); onkeyup = (e) => down.delete(e.code)</script>`)
	p := w.typist()
	p.watch(card(h.Lease))
	p.sees("#stage canvas", teal)
	p.takeOver()
	p.clicks("#stage canvas")
	arrived := follow(t, func() string { return h.eval("area.value") })
	p.typesExactly(arrived)

	p.keys("a c Pad4 b Left Left Left Escape")
	h.await("area.value.slice(area.selectionStart)", "2abc")
	h.eval("area.selectionStart = area.value.length")
	arrived("abc")
	p.sends("one\r\n\ttwo\nthree")
	arrived("one\n\ttwo\nthree")
	p.clicks("#stage canvas")
	long := strings.Repeat("Lorem\tIpsum.\n", 20)
	p.copies(long)
	p.keys("Ctrl+v")
	arrived(long)

	for _, leave := range []func(){func() { p.eval(find("#typing textarea") + ".focus()") }, func() { p.keys("F8") }} {
		p.clicks("#stage canvas")
		p.holding("Shift", func() {
			p.settle()
			h.await("[...down].join()", "ShiftLeft")
			leave()
			h.await("[...down].join()", "")
		})
	}

	// Text that waits for a busy tab arrives, in order.
	p.takeOver()
	h.eval("area.selectionStart = area.value.length")
	h.eval(`area.addEventListener("keydown", () => { for (const end = Date.now() + 500; Date.now() < end; ); }, { once: true })`)
	p.copies("\tpasted")
	p.keys("a Ctrl+v b F8")
	arrived("a\tpastedb")

	p.takeOver()
	const listen = `<script>onmessage = (e) => (window.code = e.data)</script>`
	enter := func(html, how string) {
		t.Helper()
		defer func() {
			if t.Failed() {
				t.Logf("the code was entered by %s in %s", how, html)
			}
		}()
		h.show(listen + html)
		h.await("window.code", "")
		if strings.Contains(html, "iframe") {
			rig.Await(t, "a click to reach the frame, which takes none until it is painted", func() bool {
				p.clicks("#stage canvas")
				return h.eval("document.activeElement.tagName") == "IFRAME"
			})
		}
		switch p.eval(find("#stage canvas") + ".focus()"); how {
		case "paste":
			p.copies("123456")
			p.keys("Ctrl+v")
		case "box":
			p.sends("123456")
		default:
			p.keys("1 2 3 4 5 6")
		}
		h.await("window.code", "123456")
	}
	for _, script := range []string{
		`oninput = next`,
		`oninput = (e) => setTimeout(next, 0, e)`,
		`oninput = (e) => requestAnimationFrame(() => next(e))`,
		`onkeyup = (e) => e.keyCode >= 48 && e.keyCode <= 57 && next(e)`,
		`onkeydown = (e) => { e.preventDefault(); if (/^\d$/.test(e.key)) { e.target.value = e.key; next(e) } }`,
	} {
		enter(codeField(script), "paste")
	}
	enter(codeField(`oninput = (e) => setTimeout(next, 0, e)`), "box") // the box types as a paste does that the page leaves alone
	enter(codeField(`oninput = (e) => setTimeout(next, 0, e)`), "keys")
	enter(codeField(`addEventListener("paste", (e) => { e.preventDefault(); fill(e) })`), "paste")
	enter(codeField(`addEventListener("paste", (e) => { fill(e); boxes[5].select() })`), "paste")
	framed := w.pageOf(codeField(`onclick = () => boxes[0].focus(); addEventListener("paste", (e) => { e.preventDefault(); fill(e) })`))
	for _, address := range []string{framed, strings.Replace(framed, "127.0.0.1", "localhost", 1)} {
		enter(`<iframe style="position: fixed; inset: 0; width: 100%; height: 100%" src="`+address+`"></iframe>`, "paste")
	}
}

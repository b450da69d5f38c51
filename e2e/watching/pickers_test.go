//go:build linux

package watching

import (
	"crypto/sha256"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/offstage-dev/offstage/internal/browser/devtools"
	"github.com/offstage-dev/offstage/internal/testing/rig"
	"github.com/offstage-dev/offstage/protocol"
)

func list(onchange string) string {
	return `<select` + centred + `onchange="` + onchange + `"><option>Ash<option hidden>Hidden
		<optgroup label="Old" disabled><option>Elm</optgroup><optgroup label="New"><option>Fir<option value=oak>&lt;b>Oak</optgroup></select>`
}

func (u user) pickOak() {
	u.t.Helper()
	u.click("#stage canvas")
	u.asked("Choose an option", "<b>Oak")
	u.click(dialogBox + ` [label=New] option:last-child`)
	u.lacks(dialogBox)
}

func TestPickersAreShownAndAnswered(t *testing.T) {
	s := newSession(t, protocol.BrowserRequest{})
	h, u := s.h, s.u

	s.step("a select, with the mouse")
	s.load(`<body onkeydown="window.key = event.key">` + list("window.got = value"))
	u.pickOak()
	h.await(`[window.got, window.key, document.querySelector(":open")].join()`, "oak,,")

	s.step("a select, with the keyboard")
	u.strike(devtools.Params{"key": " ", "code": "Space", "windowsVirtualKeyCode": 32, "text": " "})
	u.asked("Choose an option")
	u.await(`[...document.activeElement.options].map((o) => o.label + (o.disabled ? "-" : o.selected ? "+" : "")).join()`, "Ash,Elm-,Fir,<b>Oak+")
	u.types("F")
	u.press("Enter")
	h.await("window.got", "Fir")

	s.step("a select is closed by Escape, and by handing back")
	for _, key := range []string{"Escape", "F8"} {
		u.click("#stage canvas")
		u.asked("Choose an option")
		u.press(key)
		u.lacks(dialogBox)
		h.await(`[window.got, document.querySelector(":open")].join()`, "Fir,")
	}
	u.takeOver()

	s.step("a select in a closed shadow root, in a frame")
	s.load(fmt.Sprintf(`<iframe id=frame style="position: fixed; inset: 0; width: 100%%; height: 100%%; border: 0"></iframe>
		<script>frame.contentDocument.body.attachShadow({ mode: "closed" }).innerHTML = %q</script>`, list("top.got = value")))
	u.pickOak()
	h.await("window.got", "oak")

	s.step("a select in a frame from another site")
	s.loadFrame(list("tell(value)"))
	u.pickOak()
	h.await("window.got", "oak")

	s.step("a select with several choices is part of the page")
	s.load(`<select multiple id=many` + centred + `><option style="height: 50px">Ash<option>Elm</select>`)
	u.click("#stage canvas")
	u.strike(devtools.Params{"key": "ArrowDown", "code": "ArrowDown", "windowsVirtualKeyCode": 40, "modifiers": 8})
	h.await("many.selectedOptions.length", "2")

	for kind, value := range map[string]string{"date": "2031-02-03", "color": "#102030"} {
		s.step("the picker of a " + kind)
		s.load(`<input type=` + kind + centred + `onclick="showPicker()" onchange="window.got = value">`)
		u.click("#stage canvas")
		u.asked("Choose a ")
		u.await("document.activeElement.type", kind)
		u.eval(fmt.Sprintf("document.activeElement.value = %q", value)) // the person's own browser shows its picker
		u.click(dialogBox + " .primary")
		h.await(`[window.got, document.querySelector(":open")].join()`, value+",")
	}

	s.step("a datalist suggests while the person types")
	s.load(`<input list=trees` + centred + `onchange="window.got = value"><datalist id=trees><option>Ash<option>Oak<option>Cork oak</datalist>`)
	u.click("#stage canvas")
	u.reads(".suggestions", "Ash")
	u.types("oa")
	u.await(find(".suggestions")+".textContent", "HideOakCork oak")
	u.click(".suggestions :last-child")
	h.await("window.got", "Cork oak")
	u.lacks(".suggestions")
}

// choose gives files to the dialog's own file input, as the person's system would.
func (u user) choose(names ...string) {
	u.t.Helper()
	u.asked("up to 50 MB")
	var found struct{ Result struct{ ObjectID string } }
	rig.Check(u.t, u.conn.CallIn(u.Context(), u.session, "Runtime.evaluate", devtools.Params{"expression": "document.activeElement"}, &found))
	var paths []string
	for _, name := range names {
		paths = append(paths, filepath.Join(u.Dir, name))
	}
	u.call("DOM.setFileInputFiles", devtools.Params{"objectId": found.Result.ObjectID, "files": paths})
}

func TestFilesComeFromThePersonsMachine(t *testing.T) {
	s := newSession(t, protocol.BrowserRequest{Headless: true})
	h, u := s.h, s.u
	large := strings.Repeat("\x00\xff binary", 200_001)
	s.Write("größe.bin", large)
	s.Write("empty.txt", "")
	s.Write("note.txt", "hello")
	s.Write("huge.bin", "")
	rig.Check(t, os.Truncate(filepath.Join(s.Dir, "huge.bin"), 50<<20+1))

	s.step("too much is refused, and then several files arrive whole")
	s.load(`<input type=file multiple id=files` + centred + `oncancel="window.got = 'cancelled'" onchange="window.got = files.length">`)
	u.click("#stage canvas")
	u.choose("huge.bin")
	u.reads(dialogBox, "more than 50 MB")
	u.choose("größe.bin", "empty.txt", "note.txt")
	h.await("window.got", "3")
	h.await(`[...files.files].map((f) => f.name + " " + f.size).join() + " " + files.files[2].type`, fmt.Sprintf("größe.bin %d,empty.txt 0,note.txt 5 text/plain", len(large)))
	h.await(`files.files[0].arrayBuffer().then((all) => crypto.subtle.digest("SHA-256", all)).then((sum) => new Uint8Array(sum).toHex())`, fmt.Sprintf("%x", sha256.Sum256([]byte(large))))

	s.step("cancelling keeps the earlier choice")
	u.click("#stage canvas")
	u.asked("Choose files")
	u.press("Escape")
	h.await(`window.got + files.files.length`, "cancelled3")

	s.step("an input that is not in the document, in a frame from another site")
	s.loadFrame(`<button` + centred + `onclick="Object.assign(document.createElement('input'), { type: 'file', accept: '.txt', onchange: (e) => e.target.files[0].text().then(tell) }).click()"></button>`)
	u.click("#stage canvas")
	u.asked("Choose a file")
	u.await("document.activeElement.accept + document.activeElement.multiple", ".txtfalse")
	u.choose("note.txt")
	h.await("window.got", "hello")

	s.step("direct access to a disk is refused")
	s.button("showOpenFilePicker().catch(() => {})")
	u.asked("cannot be given from here")
	u.press("Escape")
	u.lacks(dialogBox)

	s.step("workers still start while new targets are being held")
	h.await(`new Promise((heard) => new Worker(URL.createObjectURL(new Blob(["postMessage('ran')"]))).onmessage = (e) => heard(e.data))`, "ran")
}

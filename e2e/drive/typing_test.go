//go:build linux

package drive

import (
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"syscall"
	"testing"

	"github.com/offstage-dev/offstage/internal/testing/rig"
)

// hardText has about ten times as many different characters outside the layout as there are unused keys.
var hardText = "The quick brown fox: ~!@#$%^&*()_+{}|\"<>? `-=[]\\;',./ 1100\n" +
	"Съешь же ещё этих мягких французских булок, да выпей ЧАЮ\n" +
	"Grüße\tÉéÑñßØ±¥€ ıİ Ελλάδα שלום مرحبا हिन्दी ไทย 한국어\n" +
	"e\u0301 a\u0308\u0323 😀🎉 👩\u200d💻 ❤\ufe0f 𝒳\n" + run('一', 90) + "\n"

// run returns n consecutive characters.
func run(first rune, n int) string {
	var text strings.Builder
	for i := range n {
		text.WriteRune(first + rune(i))
	}
	return text.String()
}

func TestAnyTextTypesIntoGTK(t *testing.T) {
	withAndWithoutWM(t, func(t *testing.T, d *desk) {
		zenity := d.Under(d.grant, rig.Need(t, "zenity"), "--text-info", "--editable", "--title", "Notes")
		w := d.await("Notes")
		d.input("click", w.X+w.Width/2, w.Y+w.Height/3)
		d.input("type", hardText)
		d.input("click", w.X+w.Width-30, w.Y+w.Height-20) // OK
		rig.Equal(t, "the text", zenity.Exits(0).Stdout, hardText)
	})
}

func TestAnyTextTypesIntoQt(t *testing.T) {
	withAndWithoutWM(t, func(t *testing.T, d *desk) {
		e := d.editor("Notes", 20, 40)
		d.feed(strings.ReplaceAll(hardText, "\n", "\r\n"), "input", "type").Exits(0)
		rig.Equal(t, "the text", e.text(), hardText)
	})
}

// terminal starts an xterm that saves what is typed, and returns a function that ends it and returns that.
func (d *desk) terminal() (xterm *rig.Process, typed func() string) {
	xterm = d.Under(d.grant, rig.Need(d.t, "xterm"), "-T", "Terminal", "-e", "sh", "-c", "cat > typed")
	d.await("Terminal")
	return xterm, func() string {
		d.input("key", "ctrl+d")
		xterm.Exits(0)
		return d.Read("typed")
	}
}

func TestAnyTextTypesIntoXterm(t *testing.T) {
	withAndWithoutWM(t, func(t *testing.T, d *desk) {
		_, typed := d.terminal()
		d.input("type", hardText)
		d.input("type", run('ぁ', 40)+"\n") // this finds every unused key taken by the first command
		rig.Equal(t, "the text", typed(), hardText+run('ぁ', 40)+"\n")
	})
}

func TestAnyTextTypesIntoChromium(t *testing.T) {
	withAndWithoutWM(t, func(t *testing.T, d *desk) {
		posted := make(chan string, 1)
		site := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			if text, _ := io.ReadAll(r.Body); r.Method == http.MethodPost {
				posted <- string(text)
				return
			}
			fmt.Fprint(w, `<!doctype html><meta charset=utf-8><textarea style="position:fixed;inset:0" onclick="document.title = 'Clicked'" onkeydown="
				if (event.key == 'F2') fetch('/', {method: 'POST', body: value})"></textarea>
				<script>requestAnimationFrame(() => requestAnimationFrame(() => document.title = 'Painted'))</script>`)
		}))
		defer site.Close()
		d.Start("offstage", "exec", d.grant.Lease, "--", rig.Need(t, "chromium"), "--no-sandbox", "--disable-gpu", "--no-first-run",
			"--disable-background-networking", "--disable-component-update", "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
			"--password-store=basic", "--user-data-dir="+d.Dir+"/chromium", "--app="+site.URL)
		w := d.await("Painted")
		rig.Await(t, "a click to reach the page, which takes none until its first frame is on the screen", func() bool {
			d.input("click", w.X+w.Width/2, w.Y+w.Height/2)
			return d.windows()[0].Title == "Clicked"
		})
		text := strings.ReplaceAll(hardText, "\t", " ") // a tab would leave the field
		d.input("type", text)
		d.input("key", "f2")
		select {
		case got := <-posted:
			rig.Equal(t, "the text", got, text)
		case <-d.Context().Done():
			t.Fatal("the page did not get the F2 key")
		}
	})
}

func TestTypingWaitsForASlowProgram(t *testing.T) {
	d := newDesk(t, true)
	e := d.editor("Slow", 20, 40, 15)
	d.input("type", run('一', 60))
	rig.Equal(t, "the text", e.text(), run('一', 60))
}

// Xterm answers no pings, so this is the case in which only its process shows whether it has read its keys.
func TestTypingWaitsForAStoppedProgram(t *testing.T) {
	d := newDesk(t, false)
	xterm, typed := d.terminal()
	rig.Freeze(t, xterm.PID)
	typing := d.feed(run('一', 60)+"\n", "input", "type")
	rig.Await(t, "keys to be borrowed", func() bool {
		return strings.Contains(d.Under(d.grant, "xprop", "-root").Exits(0).Stdout, "_OFFSTAGE_BORROWED_KEYS")
	})
	xterm.Signal(syscall.SIGCONT)
	typing.Exits(0)
	rig.Equal(t, "the text", typed(), run('一', 60)+"\n")
}

func TestTypingIgnoresAndKeepsTheKeyboardsState(t *testing.T) {
	d := newDesk(t, true)
	e := d.editor("Notes", 20, 40)
	d.input("key", "capslock")
	d.input("type", "abC1éЖж ")
	d.input("key", "a", "capslock", "a")
	rig.Equal(t, "the text", e.text(), "abC1éЖж Aa")

	d.Under(d.grant, rig.Need(t, "setxkbmap"), "de").Exits(0)
	d.Under(d.grant, rig.Need(t, "xdotool"), "keydown", "shift").Exits(0)
	d.input("type", " zy@^`ö{")
	rig.Equal(t, "the text with a German layout and Shift stuck", e.text(), "abC1éЖж Aa zy@^`ö{")
}

func TestTypingGivesBackTheKeysThatItBorrowed(t *testing.T) {
	d := newDesk(t, true)
	d.editor("Notes", 20, 40)
	keymap := func() string {
		return d.Under(d.grant, rig.Need(t, "xmodmap"), "-pke").Exits(0).Stdout
	}
	d.input("type", "a")
	before := keymap()
	d.input("type", run('一', 30))
	rig.Equal(t, "the keymap", keymap(), before)
}

func TestTwoTypistsTakeTurns(t *testing.T) {
	d := newDesk(t, true)
	e := d.editor("Notes", 20, 40)
	first, second := run('一', 60), run('ぁ', 60)
	for _, typing := range []*rig.Process{d.feed(first, "input", "type"), d.feed(second, "input", "type")} {
		typing.Exits(0)
	}
	if got := e.text(); got != first+second && got != second+first {
		t.Errorf("the texts are mixed: %s", got)
	}
}

func TestAKilledTypistLeavesTheKeyboardUsable(t *testing.T) {
	d := newDesk(t, true)
	e := d.editor("Notes", 20, 40, 5)
	typing := d.feed(run('一', 5000), "input", "type")
	rig.Await(t, "keys to be borrowed", func() bool {
		return strings.Contains(d.Under(d.grant, "xprop", "-root").Exits(0).Stdout, "_OFFSTAGE_BORROWED_KEYS")
	})
	typing.Kill()
	d.input("key", "ctrl+a")
	d.input("type", run('ぁ', 40))
	rig.Equal(t, "the text", e.text(), run('ぁ', 40))
}

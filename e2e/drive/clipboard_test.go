//go:build linux

package drive

import (
	"strings"
	"testing"

	"github.com/offstage-dev/offstage/internal/testing/rig"
)

func (d *desk) clipboard() string {
	d.t.Helper()
	return d.Exits(0, "offstage", "clipboard", d.grant.Lease).Stdout
}

// holders returns the processes that hold a clipboard.
func (d *desk) holders() (pids []int) {
	for pid, line := range d.Processes() {
		if strings.Contains(line, "__clipboard") {
			pids = append(pids, pid)
		}
	}
	return pids
}

func TestTheClipboardGoesToAndFromPrograms(t *testing.T) {
	d := newDesk(t, true)
	rig.Equal(t, "an empty clipboard", d.clipboard(), "")
	d.Must("offstage", "clipboard", d.grant.Lease, "--set", hardText)
	holders := d.holders()
	rig.Equal(t, "the number of holders", len(holders), 1)

	e := d.editor("Qt", 20, 40)
	d.input("key", "ctrl+v")
	rig.Equal(t, "the text in Qt", e.text(), hardText)
	zenity := d.Under(d.grant, rig.Need(t, "zenity"), "--text-info", "--editable", "--title", "GTK")
	w := d.await("GTK")
	d.input("click", w.X+w.Width/2, w.Y+w.Height/3)
	d.input("type", "in GTK: ")
	d.input("key", "ctrl+v")
	rig.Await(t, "GTK to paste", func() bool {
		d.input("key", "ctrl+a", "ctrl+c", "right")
		return d.clipboard() == "in GTK: "+hardText
	})
	rig.AwaitGone(t, holders...) // because something else was copied

	d.feed("", "clipboard", "--set").Exits(0)
	rig.Equal(t, "a cleared clipboard", d.clipboard(), "")
	zenity.Kill()
}

// A text of over 256 KB is sent in parts.
func TestTheClipboardCarriesALargeText(t *testing.T) {
	d := newDesk(t, false)
	xclip := rig.Need(t, "xclip")
	large := strings.Repeat(hardText, 5000)
	d.feed(large, "clipboard", "--set").Exits(0)
	if got := d.Under(d.grant, xclip, "-selection", "clipboard", "-o").Exits(0).Stdout; got != large {
		t.Errorf("xclip got %d bytes, which are not the %d that were set", len(got), len(large))
	}

	holders := d.holders()
	d.Under(d.grant, xclip, "-quiet", "-selection", "clipboard", d.Write("large", "copied "+large))
	rig.AwaitGone(t, holders...)
	if got := d.clipboard(); got != "copied "+large {
		t.Errorf("got %d bytes, which are not the %d that xclip has", len(got), len("copied "+large))
	}
}

func TestAPictureOnTheClipboardIsNotText(t *testing.T) {
	d := newDesk(t, false)
	d.Under(d.grant, rig.Need(t, "xclip"), "-quiet", "-selection", "clipboard", "-t", "image/png", d.Write("picture", "\x89PNG"))
	rig.Await(t, "the clipboard to be refused", func() bool {
		result := d.Run("offstage", "clipboard", d.grant.Lease)
		return result.Code == 1 && strings.Contains(result.Stderr, "other than text")
	})
}

func TestTheClipboardEndsWithItsLease(t *testing.T) {
	withAndWithoutWM(t, func(t *testing.T, d *desk) {
		d.feed("secret", "clipboard", "--set").Exits(0)
		rig.Equal(t, "the clipboard", d.clipboard(), "secret")
		holders, slot := d.holders(), d.grant.Slot
		rig.Check(t, d.holder.Close())
		rig.AwaitGone(t, holders...)
		d.take(false)
		rig.Equal(t, "the next lease's slot", d.grant.Slot, slot)
		rig.Equal(t, "the next lease's clipboard", d.clipboard(), "")
	})
}

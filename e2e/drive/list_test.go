//go:build linux

package drive

import (
	"fmt"
	"strings"
	"testing"

	"github.com/offstage-dev/offstage/internal/testing/rig"
)

func TestWindowsAreListedAwaitedAndFocused(t *testing.T) {
	withAndWithoutWM(t, func(t *testing.T, d *desk) {
		rig.Equal(t, "the list for an empty desktop", d.Must("offstage", "windows", d.grant.Lease, "--json"), "[]")
		rig.Match(t, d.Exits(1, "offstage", "windows", d.grant.Lease, "first").Stderr, `no window that matches "first"`)
		rig.Match(t, d.Exits(124, "offstage", "windows", d.grant.Lease, "--wait", "--timeout", "1ms").Stderr, "no window appeared")

		waiting := d.Start("offstage", "windows", d.grant.Lease, "ВТОРОЕ", "--wait")
		first, second := d.editor("First", 20, 40), d.editor("Второе \x1b[2J", 60, 80)
		if printed := waiting.Exits(0).Stdout; !strings.Contains(printed, `Второе \x1b[2J`) || strings.Contains(printed, "First") {
			t.Errorf("the wait printed %q", printed)
		}
		all := d.windows()
		rig.Equal(t, "the windows", len(all), 2)
		rig.Equal(t, "the topmost", all[0].ID, second.ID)
		rig.Equal(t, "the other", fmt.Sprint(all[1].Title, all[1].PID, all[1].Width, all[1].Height), fmt.Sprint("First", first.Process.PID, 300, 200))

		d.windows(fmt.Sprint(first.ID), "--focus")
		all = d.windows()
		rig.Equal(t, "the titles and focus", fmt.Sprint(all[0].Title, all[0].Focused, all[1].Focused), fmt.Sprint("First", true, false))
		d.input("type", "here")
		rig.Equal(t, "the text", first.text(), "here")
		d.input("click", all[0].X+5, all[0].Y+7)
		first.expect(fmt.Sprintf("press left %d,%d", all[0].X+5, all[0].Y+7))
	})
}

func TestAWindowIsNotListedUntilTheWindowManagerHasShownIt(t *testing.T) {
	d := newDesk(t, true)
	d.terminal()
	// This leaves the lists as they are while Openbox is placing a first window. A click would miss that window.
	d.Under(d.grant, "xprop", "-root", "-remove", "_NET_CLIENT_LIST").Exits(0)
	rig.Equal(t, "the windows", len(d.windows()), 0)
}

func TestFocusRestoresAMinimizedWindow(t *testing.T) {
	d := newDesk(t, true)
	d.terminal()
	d.Under(d.grant, rig.Need(t, "xdotool"), "windowminimize", d.windows("xterm")[0].ID).Exits(0)
	rig.Await(t, "the window to be minimized", func() bool { return d.windows()[0].Minimized })
	d.windows("Terminal", "--focus")
	if w := d.windows()[0]; w.Minimized || !w.Focused {
		t.Errorf("the window is %+v", w)
	}
}

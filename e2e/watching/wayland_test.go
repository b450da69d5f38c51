//go:build linux

package watching

import (
	"fmt"
	"path/filepath"
	"strings"
	"testing"

	"github.com/offstage-dev/offstage/internal/system/hint"
	"github.com/offstage-dev/offstage/internal/testing/rig"
)

func TestTakeOverOfAWaylandDesktopNeedsNoVNCServer(t *testing.T) {
	w := newWorld(t)
	rig.Need(t, "sway")
	if _, err := hint.FindNoVNC(); err != nil {
		rig.Lacks(t, err.Error())
	}
	lease := w.Must("offstage", "run", "--detach", "--wayland", "--scale", 2, "--screen", "640x480", "--",
		"sh", "-c", `"$@"; sleep 999`, "sh", xterm(orange, fmt.Sprintf(`head -n 1 >typed; printf '\033]11;%s\a'; read -r _`, teal)))
	u := w.signedIn()
	u.reads(card(lease), "wayland")
	u.sees(card(lease)+" img", orange)
	u.watch(card(lease))
	u.sees("#stage canvas", orange)
	rig.Equal(t, "the x11vnc servers", w.vncServers(), nil)
	u.click("#stage canvas")
	u.types("unasked")

	u.takeOver()
	u.click("#stage canvas")
	u.types("Zoë & Юля!x")
	u.press("Backspace", "Enter")
	rig.Await(t, "a line to be typed", func() bool { return strings.HasSuffix(w.Read("typed"), "\n") })
	rig.Equal(t, "what was typed", w.Read("typed"), "Zoë & Юля!\n")
	u.sees("#stage canvas", teal)

	// With no window, nothing is drawn again after the screen has changed its size.
	u.press("Enter")
	const background rgb = 0x3f3f3f
	u.sees("#stage canvas", background)
	w.Must("offstage", "exec", lease, "--", "swaymsg", "output * mode --custom 800x400")
	u.await(find("#stage canvas")+".width", "800")
	w.Must("offstage", "end", lease)
	u.reads("#stage", "Lease "+lease+" has ended")
}

func TestAWaylandDesktopIsRecordedAndLeavesEvidence(t *testing.T) {
	w := newWorld(t)
	rig.Need(t, "sway")
	rig.Need(t, "ffmpeg")
	run := w.Start("offstage", "run", "--wayland", "--screen", "320x240", "--record", "run.mkv", "--artifacts", "kept", "--",
		"sh", "-c", `"$@" & read -r _; exit 3`, "sh", xterm(teal, "sleep 999"))
	w.AwaitLeases(1)
	rig.Await(t, "the video to show the window", func() bool {
		pixels := w.Run("ffmpeg", "-loglevel", "quiet", "-i", "run.mkv", "-vf", "crop=2:2,format=rgb24", "-f", "rawvideo", "-").Stdout
		last := []byte(pixels[max(0, len(pixels)-3):])
		return len(last) == 3 && teal.near(rgb(last[0])<<16|rgb(last[1])<<8|rgb(last[2]))
	})
	rig.Check(t, run.Stdin.Close())
	run.Exits(3)
	kept := func(name string) string {
		paths, _ := filepath.Glob(filepath.Join(w.Dir, "kept", "*", name))
		rig.Equal(t, "the number of files called "+name, len(paths), 1)
		return w.Read(paths[0])
	}
	if got, size := middle(t, kept("desktop.png")); !got.near(teal) || size.X != 320 {
		t.Errorf("the evidence shows %v on a screen of %v", got, size)
	}
	rig.Match(t, kept("summary.json"), `"kind": "wayland"`)
	kept("desktop.log")
}

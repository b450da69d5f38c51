//go:build linux

package drive

import (
	"fmt"
	"image"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/offstage-dev/offstage/internal/desktop/drive"
	"github.com/offstage-dev/offstage/internal/testing/rig"
)

func TestAnAgentFillsInAndSavesAGTKForm(t *testing.T) {
	a := newAgent(t)
	listed, err := a.session.ListTools(a.Context(), nil)
	rig.Check(t, err)
	var tools []string
	for _, tool := range listed.Tools {
		tools = append(tools, tool.Name)
		for name, property := range tool.InputSchema.(args)["properties"].(args) {
			if _, single := property.(args)["type"].(string); !single {
				t.Errorf("the argument %s of %s does not have exactly one type, which some providers require", name, tool.Name)
			}
		}
	}
	rig.Equal(t, "the tools", strings.Join(slices.Sorted(slices.Values(tools)), " "),
		"ask_human click clipboard drag key launch logs screenshot scroll type windows")
	rig.Match(t, a.call("logs", nil).text, "nothing has been launched")
	rig.Equal(t, "the leases before a desktop is needed", len(a.Status().Leases), 0)

	rig.Need(t, "zenity")
	form := a.launch("sh", "-c", "zenity --forms --title Contact --add-entry Name --add-entry City --add-entry Note --ok-label Save > saved; echo status $?")
	rig.Equal(t, "the title", form.Title, "Contact")
	empty := a.call("screenshot", nil).picture
	rig.Equal(t, "the screenshot's size", empty.Bounds().Size(), image.Pt(1280, 800))
	filled := a.call("type", args{"text": "Zoë Ångström\tМосква 東京\t"}).picture
	if inside := image.Rect(form.X, form.Y, form.X+form.Width, form.Y+form.Height); !differ(empty, filled, inside) {
		t.Error("the screenshot does not show the typing")
	}
	rig.Match(t, a.call("clipboard", nil).text, "is empty")
	a.call("clipboard", args{"text": "pasted ✓"})
	rig.Await(t, "the paste", func() bool {
		a.call("key", args{"keys": "ctrl+a ctrl+v"})
		a.call("key", args{"keys": "home shift+right shift+right ctrl+c", "screenshot": false})
		return a.call("clipboard", nil).text == "pa"
	})
	a.call("click", args{"x": form.X + form.Width - 30, "y": form.Y + form.Height - 20})
	a.awaitLog("status 0")
	rig.Equal(t, "the saved form", a.Read("saved"), "Zoë Ångström|Москва 東京|pasted ✓\n")

	rig.Check(t, a.session.Close())
	a.AwaitLeases(0)
}

func differ(a, b image.Image, within image.Rectangle) bool {
	for y := within.Min.Y; y < within.Max.Y; y++ {
		for x := within.Min.X; x < within.Max.X; x++ {
			if a.At(x, y) != b.At(x, y) {
				return true
			}
		}
	}
	return false
}

func TestALargeScreenIsScaledWithItsCoordinates(t *testing.T) {
	// The screen is twice the size of its screenshots. It is low, because scaling takes seconds under the race detector.
	a := newAgent(t, "--screen", "2800x400")
	w := a.launch(append(editorCommand(t), "Far", "2000", "100")...)
	rig.Equal(t, "the window", fmt.Sprint(w.X, w.Y, w.Width, w.Height), "1000 50 150 100")
	picture := a.call("click", args{"x": 1100, "y": 100}).picture
	a.awaitLog("release left 2201,201")
	rig.Equal(t, "the screenshot's size", picture.Bounds().Size(), image.Pt(1400, 200))
	inside, _, _, _ := picture.At(w.X+w.Width-5, w.Y+50).RGBA()
	outside, _, _, _ := picture.At(w.X+w.Width+5, w.Y+50).RGBA()
	rig.Equal(t, "the red on each side of the window's edge", []uint32{inside, outside}, []uint32{0xffff, 0})

	a.call("drag", args{"x": 1010, "y": 60, "to_x": 1020, "to_y": 80, "button": "right", "screenshot": false})
	a.awaitLog("press right 2021,121\"\n\"release right 2041,161")
	a.call("scroll", args{"x": 1010, "y": 60, "direction": "up", "hold": "ctrl", "screenshot": false})
	a.awaitLog("wheel ctrl+0/120 2021,121")
	a.refused("click", args{"x": 2000, "y": 10}, "outside the screenshot: x runs from 0 to 1399")
}

func TestAnAgentsMistakesAreExplained(t *testing.T) {
	a := newAgent(t)
	a.refused("launch", args{"command": "no-such-program --flag"}, "command not found. If that is a whole command line")
	a.refused("launch", args{"command": "true", "cwd": "nowhere"}, `"nowhere" is not a folder`)
	a.refused("type", args{"text": "lost"}, "no window has the focus")
	a.refused("key", args{"keys": "ctrl+nothing"}, `"nothing" is not a key`)
	a.refused("click", args{"x": 1}, `missing.*"y"`)
	a.refused("windows", args{"match": "absent"}, `no window matches "absent"`)
	a.Write("sub/file", "")
	said := a.call("launch", args{
		"command": "sh", "args": []string{"-c", `echo "$WORD in ${PWD##*/}" >&2; exit 3`}, "cwd": "sub", "env": args{"WORD": "broken"},
		"wait_seconds": 2 * rig.Timeout.Seconds(),
	}).text
	rig.Match(t, said, "exited without opening a window.*\nbroken in sub")
}

func TestEverythingEndsWithTheServer(t *testing.T) {
	t.Parallel()
	for _, signal := range []syscall.Signal{syscall.SIGTERM, syscall.SIGKILL} {
		t.Run(signal.String(), func(t *testing.T) {
			a := newAgent(t)
			w := a.launch("sh", "-c", "setsid "+rig.Need(t, "xterm")+" &")
			a.begin(a.Context(), "ask_human", args{"message": "This must not delay the end"})
			a.awaitAsk()
			rig.Check(t, a.server.Process.Signal(signal))
			rig.AwaitGone(t, w.PID, a.server.Process.Pid)
			a.AwaitLeases(0)
		})
	}
}

func TestTheDesktopSurvivesARestartAndIsReplacedAfterAnEnd(t *testing.T) {
	a := newAgent(t)
	w := a.launch(rig.Need(t, "xterm"), "-e", "sh", "-c", "cat > typed")
	lease := a.AwaitLeases(1)[0].Lease
	a.Must("offstage", "restart")
	a.call("type", args{"text": "still here\n"})
	rig.Await(t, "the text", func() bool { return a.Read("typed") == "still here\n" })
	rig.Equal(t, "the window", rig.Decode[[]drive.Window](t, a.call("windows", args{"focus": true}).text)[0].ID, w.ID)

	a.Must("offstage", "end", lease)
	rig.AwaitGone(t, w.PID)
	a.refused("key", args{"keys": "enter"}, "earlier desktop was ended.*no input was sent")
	a.launch("xterm")
	if a.AwaitLeases(1)[0].Lease == lease {
		t.Error("the lease is still the one that was ended")
	}
}

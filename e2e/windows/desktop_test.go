//go:build windows

package windows

import (
	"errors"
	"fmt"
	"image/color"
	"image/png"
	"strings"
	"testing"

	"github.com/offstage-dev/offstage/internal/testing/rig"
	"github.com/offstage-dev/offstage/protocol"
)

func init() {
	rig.Fixtures["desktop"] = func([]string) error { _, err := fmt.Println(ownDesktop()); return err }
}

func awaitWindows(r *rig.Rig) protocol.Slot {
	return r.AwaitStatus("windows on the first desktop", func(s protocol.Status) bool { return len(s.Slots) > 0 && s.Slots[0].Windows > 0 }).Slots[0]
}

func TestNotepadKeepsADesktopDirtyUntilItEnds(t *testing.T) {
	r := newRig(t)
	r.Broker()
	grant, c := r.Lease(protocol.LeaseRequest{})
	rig.Equal(t, "the windows before", r.Status().Slots[0].Windows, 0)
	pid, end := notepad(t, r, grant.Desktop)
	rig.Equal(t, "the state", awaitWindows(r).State, protocol.SlotLeased)

	rig.Check(t, c.Release(r.Context(), grant.Lease))
	rig.Equal(t, "the state straight after release", r.Status().Slots[0].State, protocol.SlotDirty)
	rig.Await(t, "end to name Notepad", func() bool {
		refusal := r.Exits(1, "offstage", "end", "--slot", 1).Stderr
		return strings.Contains(strings.ToLower(refusal), fmt.Sprintf("notepad.exe (pid %d)", pid))
	})
	r.StopBroker()
	r.Broker()
	rig.Equal(t, "the state that the next broker finds", r.Status().Slots[0].State, protocol.SlotDirty)
	rig.Equal(t, "whether Notepad runs", rig.Alive(pid), true)

	end()
	rig.Equal(t, "the windows after", r.AwaitSlot(1, protocol.SlotFree).Windows, 0)
}

func TestAFreeDesktopIsCheckedAgainAsItIsHandedOut(t *testing.T) {
	r := newRig(t)
	r.Broker()
	first, c := r.Lease(protocol.LeaseRequest{})
	rig.Check(t, c.Release(r.Context(), first.Lease))
	r.Window(first)
	second, _ := r.Lease(protocol.LeaseRequest{})
	rig.Equal(t, "the slot", second.Slot, 2)
	rig.Equal(t, "the first slot's state", r.Status().Slots[0].State, protocol.SlotDirty)
}

func TestACommandStartsOnItsLeasesDesktop(t *testing.T) {
	r := newRig(t)
	r.Broker()
	rig.Equal(t, "the desktop", r.Must("offstage", "run", "--", "fixture", "desktop"), r.Status().Broker.Prefix+"1")
	rig.Equal(t, "the desktop with --no-desktop", r.Must("offstage", "run", "--no-desktop", "--", "fixture", "desktop"), ownDesktop())
}

func TestKillingRunEndsNotepadAndFreesItsDesktop(t *testing.T) {
	r := newRig(t)
	p := r.Start("offstage", "run", "--", "cmd", "/c", "notepad")
	slot := awaitWindows(r)
	rig.Equal(t, "exec's desktop", r.Must("offstage", "exec", slot.Lease, "--", "fixture", "desktop"), slot.Desktop)
	p.Kill()
	r.AwaitSlot(1, protocol.SlotFree)
	rig.Equal(t, "the processes, which are to be the broker alone", len(r.Processes()), 1)
}

func TestAScreenshotShowsNotepadsPage(t *testing.T) {
	r := newRig(t)
	lease := r.Must("offstage", "run", "--detach", "--", "notepad")
	rig.Await(t, "a white page on the black desktop", func() bool {
		screen, err := png.Decode(strings.NewReader(r.Exits(0, "offstage", "screenshot", lease, "-o", "-").Stdout))
		rig.Check(t, err)
		white := 0
		for x := range screen.Bounds().Dx() {
			if color.GrayModel.Convert(screen.At(x, screen.Bounds().Dy()/3)) == (color.Gray{Y: 255}) {
				white++
			}
		}
		return white > 100 && white < screen.Bounds().Dx()
	})
	r.Must("offstage", "end", lease)
	r.AwaitSlot(1, protocol.SlotFree)
}

func TestTwoBrokersNeverLendOneDesktop(t *testing.T) {
	r := newRig(t)
	r.Broker()
	r.Lease(protocol.LeaseRequest{})
	other := rig.New(t)
	other.Broker("--prefix", r.Status().Broker.Prefix)
	_, err := other.Client().Lease(r.Context(), protocol.LeaseRequest{})
	rig.Equal(t, "whether the error is desktop", errors.Is(err, protocol.Desktop), true)
	rig.Match(t, err.Error(), `another broker lends .* --prefix`)
}

//go:build !darwin

package conformance

import (
	"runtime"
	"strings"
	"testing"

	"github.com/offstage-dev/offstage/internal/testing/rig"
	"github.com/offstage-dev/offstage/protocol"
)

func wantDirty(t *testing.T, slot protocol.Slot) {
	t.Helper()
	if slot.State != "dirty" || slot.Lease != 0 || slot.Windows < 1 {
		t.Fatalf("want a dirty slot with windows and no lease, got %+v", slot)
	}
}

func TestADesktopIsDirtyUntilItsWindowsGo(t *testing.T) {
	r, c := serve(t, "--max", 2)
	g := lease(t, c, "")
	window := r.Window(g)
	if slot := status(t, c).Slots[0]; slot.State != "leased" || slot.Windows < 1 {
		t.Fatalf("want a leased slot with its windows counted, got %+v", slot)
	}
	release(t, c, g.Lease)
	wantDirty(t, status(t, c).Slots[0])

	rig.Equal(t, "the next slot", lease(t, c, "").Slot, 2)
	refused(t, c.Askf(`{"op":"lease"}`), "", protocol.Full)
	waiter := queue(t, r, "")
	rig.Equal(t, "whether the window's program runs", window.Running(), true)
	window.Kill()
	rig.Equal(t, "the waiter's desktop", accepted[protocol.Grant](t, waiter.Receive()).Desktop, desktop(r, 1))
}

func TestAProcessWithNoWindowDoesNotDirtyADesktop(t *testing.T) {
	r, c := serve(t, "--max", 1)
	g := lease(t, c, "")
	r.Under(g, "fixture", "linger").Line()
	release(t, c, g.Lease)
	rig.Equal(t, "the next slot", lease(t, c, "").Slot, 1)
}

func TestTheNextBrokerFindsADesktopInUseDirty(t *testing.T) {
	for name, end := range map[string]func(*rig.Rig){"stop": (*rig.Rig).StopBroker, "crash": func(r *rig.Rig) { r.KillBroker() }} {
		t.Run(name, func(t *testing.T) {
			r, c := serve(t, "--max", 1)
			window := r.Window(lease(t, c, ""))
			end(r)
			r.Broker("--max", 1)
			c = r.Dial()
			s := status(t, c)
			rig.Equal(t, "the leases and slots", []int{len(s.Leases), len(s.Slots)}, []int{0, 1})
			wantDirty(t, s.Slots[0])
			refused(t, c.Askf(`{"op":"lease"}`), "", protocol.Full)

			window.Kill()
			r.AwaitSlot(1, "free")
			if g := lease(t, c, ""); g.Slot != 1 || g.Lease <= 1 {
				t.Fatalf("want slot 1 under an id never used before, got %+v", g)
			}
		})
	}
}

func TestADesktopThatCannotBeMadeIsAnErrorEvenForAWaiter(t *testing.T) {
	flags := []any{"--xvfb-path", "no-such-server"}
	if runtime.GOOS == "windows" {
		flags = []any{"--prefix", strings.Repeat("x", 1000)} // longer than an object's name may be
	}
	_, c := serve(t, flags...)
	refused(t, c.Askf(`{"id":1,"op":"lease"}`), "1", protocol.Desktop)
	refused(t, c.Askf(`{"id":2,"op":"lease","wait":true}`), "2", protocol.Desktop)
	s := status(t, c)
	rig.Equal(t, "the leases, slots and waiters", []int{len(s.Leases), len(s.Slots), s.Waiting}, []int{0, 0, 0})
}

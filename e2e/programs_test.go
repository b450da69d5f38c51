//go:build linux

package e2e

import (
	"errors"
	"fmt"
	"net"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/godbus/dbus/v5"

	"github.com/offstage-dev/offstage/internal/testing/rig"
)

func init() {
	// single imitates a single-instance program. It prints "first" if it could take its name on the bus, and "second"
	// if it would hand its work to another instance.
	rig.Fixtures["single"] = func([]string) error {
		bus, err := dbus.SessionBus()
		if err != nil {
			return err
		}
		reply, err := bus.RequestName("test.offstage.Single", dbus.NameFlagDoNotQueue)
		if err != nil {
			return err
		}
		fmt.Println(map[bool]string{true: "first", false: "second"}[reply == dbus.RequestNameReplyPrimaryOwner], bus.Names()[0])
		return rig.Fixtures["cat"](nil)
	}
}

// findWindow waits for a window to be shown on a lease's desktop. It does not use xdotool's --sync, which fails if any
// window closes during the search.
func findWindow(t *testing.T, r *rig.Rig, lease, title string) string {
	t.Helper()
	return r.Must("offstage", "exec", lease, "--", "sh", "-c", `until xdotool search --onlyvisible --name "$0"; do sleep 0.05; done`, title)
}

func TestAnXtermIsTypedInto(t *testing.T) {
	r := newRig(t, "Xvfb", "openbox", "xterm", "xdotool")
	lease := r.Must("offstage", "run", "--detach", "--wm", "--", "xterm", "-T", "typist", "-e", "sh", "-c", `read line; echo "$line" >typed`)
	r.Must("offstage", "exec", lease, "--", "xdotool", "windowactivate", "--sync", findWindow(t, r, lease, "typist"), "type", "Hello, stage!\n")
	r.AwaitLeases(0)
	rig.Equal(t, "what was typed", r.Read("typed"), "Hello, stage!\n")
}

func TestTheWindowManagerIsReadyForTheFirstAct(t *testing.T) {
	r := newRig(t, "Xvfb", "openbox", "xterm", "xdotool", "wmctrl", "xprop")
	r.Broker("--max", 1)
	// The terminal's own shell runs these steps, so they begin as soon as the terminal has started.
	r.Write("act", `#!/bin/sh -e
		exec >said 2>&1
		wmctrl -m | head -1
		until wmctrl -l | grep -q .; do :; done
		xdotool windowactivate --sync $WINDOWID type 'typed
'
		read line; echo $line
		wmctrl -i -r $WINDOWID -b add,maximized_vert,maximized_horz
		until xdotool getwindowgeometry $WINDOWID | grep -o 'Geometry: 1280x'; do :; done`)
	for range 2 { // on a new desktop, then a scrubbed one
		r.Must("offstage", "run", "--wm", "--", "xterm", "-e", "./act")
		rig.Equal(t, "what happened", r.Read("said"), "Name: Openbox\ntyped\nGeometry: 1280x\n")
		rig.Equal(t, "the slot, which Openbox's own windows do not dirty", r.Status().Slots[0].State, "free")
	}
	r.Exits(1, "offstage", "run", "--", "wmctrl", "-m")
}

// wayland gives the rig's user a fake Wayland session, and returns a count of the connections to it.
func wayland(t *testing.T, r *rig.Rig) *atomic.Int32 {
	t.Helper()
	r.Setenv("XDG_RUNTIME_DIR", r.Dir)
	r.Setenv("XDG_SESSION_TYPE", "wayland")
	r.Setenv("WAYLAND_DISPLAY", "wayland-0")
	r.Setenv("GDK_BACKEND", "wayland,x11")
	compositor, err := net.Listen("unix", filepath.Join(r.Dir, "wayland-0"))
	rig.Check(t, err)
	t.Cleanup(func() { _ = compositor.Close() })
	var visits atomic.Int32
	go func() {
		for conn, err := compositor.Accept(); !errors.Is(err, net.ErrClosed); conn, err = compositor.Accept() {
			if visits.Add(1); err == nil {
				_ = conn.Close()
			}
		}
	}()
	return &visits
}

func TestAGTKProgramDoesNotFindTheUsersWayland(t *testing.T) {
	r := newRig(t, "Xvfb", "xdotool", "zenity")
	visits := wayland(t, r)
	r.Setenv("NO_AT_BRIDGE", "1")
	lease := r.Must("offstage", "run", "--detach", "--", "zenity", "--info", "--title", "from GTK")
	findWindow(t, r, lease, "from GTK")
	rig.Equal(t, "the connections to Wayland", visits.Load(), 0)

	r.Setenv("DBUS_SESSION_BUS_ADDRESS", "disabled:")
	r.Start("zenity", "--info")
	rig.Await(t, "the same program to find Wayland without offstage", func() bool { return visits.Load() > 0 })
}

func TestAHeadedChromiumFromColdForAWaylandUser(t *testing.T) {
	slow(t)
	r := newRig(t, "Xvfb", "xdotool", "chromium")
	visits := wayland(t, r)
	page := r.Write("page.html", `<script>document.title = "screen " + screen.width + " by " + screen.height</script>`)
	flags := []string{
		"--user-data-dir=" + filepath.Join(r.Dir, "profile"), "--no-first-run", "--disable-gpu", "--password-store=basic",
		"--disable-background-networking", "--disable-component-update", "--disable-sync", "--disable-quic",
		"--host-resolver-rules=MAP * ~NOTFOUND",
	}
	if os.Geteuid() == 0 {
		flags = append(flags, "--no-sandbox")
	}
	lease := r.Must("offstage", "run", "--detach", "--screen", "1024x768", "--", "chromium", flags, "file://"+page)
	findWindow(t, r, lease, "screen 1024 by 768")
	rig.Equal(t, "the connections to Wayland", visits.Load(), 0)
	r.Must("offstage", "end", lease)
	rig.Equal(t, "what is left of Chromium", matching(r, `chrom`), nil)
	r.AwaitSlot(1, "free")
}

func TestASingleInstanceProgramStartsAfresh(t *testing.T) {
	r := newRig(t, "Xvfb", "dbus-daemon")
	bus := r.Start("dbus-daemon", "--session", "--nofork", "--print-address", "--address=unix:path="+filepath.Join(r.Dir, "bus"))
	r.Setenv("DBUS_SESSION_BUS_ADDRESS", bus.Line())
	rig.Equal(t, "the user's own", r.Start("fixture", "single").Line(), "first :1.0")
	for range 2 {
		said := r.Start("offstage", "run", "--", "fixture", "single").Line()
		rig.Equal(t, "a leased one", strings.Fields(said)[0], "first")
	}
	// A bus numbers its clients, so this also shows that no other client has connected.
	rig.Equal(t, "one with --host-bus", r.Must("offstage", "run", "--host-bus", "--", "fixture", "single"), "second :1.1")
}

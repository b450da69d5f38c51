//go:build linux

package e2e

import (
	"fmt"
	"net"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/offstage-dev/offstage/internal/testing/rig"
	"github.com/offstage-dev/offstage/protocol"
)

var onWayland = protocol.LeaseRequest{DesktopKind: protocol.Wayland, Screen: "640x480", Wait: true}

func init() {
	// displays listens at the sockets of :0 to :2 in a folder, and then behaves like sleep.
	rig.Fixtures["displays"] = func(args []string) error {
		for display := range 3 {
			listener, err := net.Listen("unix", fmt.Sprint(args[0], "/X", display))
			if err != nil {
				return err
			}
			defer listener.Close()
		}
		return rig.Fixtures["sleep"](nil)
	}
}

func newWaylandRig(t *testing.T, needs ...string) *rig.Rig {
	t.Helper()
	r := newRig(t, append(needs, "sway", "Xwayland")...)
	r.Setenv("NO_AT_BRIDGE", "1") // GTK would start an accessibility bus, which only takes time
	return r
}

// swayOf returns the pid of the sway whose socket a lease names.
func swayOf(t *testing.T, r *rig.Rig, display string) int {
	t.Helper()
	pids := matching(r, `^\S*sway .*`+filepath.Dir(display)+`/config`)
	rig.Equal(t, "the number of sways", len(pids), 1)
	return pids[0]
}

// dialog opens a native window from a process that does not hold the lease.
func dialog(r *rig.Rig, grant protocol.Grant) *rig.Process {
	p := r.Under(grant, "env", "DISPLAY=", "zenity", "--info", "--title", "Stray")
	r.Must("offstage", "windows", grant.Lease, "Stray", "--wait", "--timeout", rig.Timeout)
	return p
}

func TestNothingPassesBetweenWaylandLeases(t *testing.T) {
	r := newWaylandRig(t, "zenity", "xprop", "xterm")
	r.Broker("--max", 1)
	first, holder := r.Lease(onWayland)
	const describe = `swaymsg -t get_outputs -r | grep -E '"(name|scale|width)"'; swaymsg -t get_binding_modes -r; xprop -root LEFT`
	fresh := r.Must("offstage", "exec", first.Lease, "--", "sh", "-c", describe)
	r.Must("offstage", "exec", first.Lease, "--", "sh", "-ec",
		`swaymsg create_output; swaymsg output HEADLESS-1 scale 2; swaymsg mode left set '$x' y; swaymsg exec sleep 4711; xprop -root -f LEFT 8s -set LEFT over`)
	rig.Match(t, r.Must("offstage", "exec", first.Lease, "--", "sh", "-c", describe), `(?s)"scale": 2.*HEADLESS-2.*over`)
	r.Must("offstage", "clipboard", first.Lease, "--set", "secret")
	rig.Await(t, "sway to start a program", func() bool { return len(matching(r, `^sleep 4711`)) == 1 })
	left := matching(r, `^sleep 4711|sway |Xwayland|dbus-daemon|__clipboard`)

	// A window that outlives its lease makes the desktop dirty, until it closes or is cleared.
	stray := dialog(r, first)
	rig.Check(t, holder.Close())
	slot := r.AwaitSlot(1, protocol.SlotDirty)
	rig.Equal(t, "the dirty desktop", []any{slot.Windows, slot.DesktopKind}, []any{1, protocol.Wayland})
	stray.Kill()
	second, holder := r.Lease(onWayland)
	rig.AwaitGone(t, left...)
	rig.Equal(t, "the second lease's desktop", r.Must("offstage", "exec", second.Lease, "--", "sh", "-c", describe), fresh)
	rig.Equal(t, "its clipboard", r.Must("offstage", "clipboard", second.Lease), "")
	rig.Equal(t, "whether the first lease's folder is left", exists(filepath.Dir(first.Env["XAUTHORITY"])), false)
	rig.Match(t, r.Under(first, "env", "DISPLAY="+second.Env["DISPLAY"], "xprop", "-root").Exits(1).Stderr, "unable to open display")

	xStray := r.Under(second, "sh", "-c", "xterm; echo disconnected")
	r.Must("offstage", "windows", second.Lease, "--wait", "--timeout", rig.Timeout)
	rig.Check(t, holder.Close())
	r.AwaitSlot(1, protocol.SlotDirty)
	r.Must("offstage", "end", "--slot", 1)
	r.AwaitSlot(1, protocol.SlotFree)
	xStray.AwaitStdout("disconnected")

	// The slot changes its kind, and a program that a run ends leaves it clean.
	rig.Equal(t, "an X desktop's compositor", r.Must("offstage", "run", "--", "fixture", "env", "WAYLAND_DISPLAY"), "")
	r.Must("offstage", "run", "--wayland", "--", "sh", "-c", "xterm & exec offstage windows $OFFSTAGE_LEASE --wait --timeout 1m")
	r.AwaitSlot(1, protocol.SlotFree)
	rig.Equal(t, "how often the desktop was dirty", strings.Count(r.Log(), "is dirty"), 2)
}

func TestAWaylandDesktopOutlivesItsBrokerAndIsReplacedWhenItDies(t *testing.T) {
	r := newWaylandRig(t, "zenity")
	r.Broker("--max", 1)
	lease := r.Must("offstage", "open", "--name", "work", "--wayland", "--scale", 2, "--screen", "800x600")
	zenity := r.Start("offstage", "exec", lease, "--", "zenity", "--entry", "--title", "Name")
	r.Must("offstage", "windows", lease, "Name", "--wait", "--timeout", rig.Timeout)
	r.KillBroker()
	rig.Match(t, r.Must("offstage", "ps"), `work +1 +\S+ +wayland`)
	r.Must("offstage", "screenshot", lease, "-o", "shot.png")
	r.Must("offstage", "input", lease, "type", "Zoë\n")
	rig.Equal(t, "what was typed after the crash", zenity.Exits(0).Stdout, "Zoë\n")
	r.Must("offstage", "end", lease)

	// However a lease's sway fails, the next lease gets a new one, and the old one's files are removed.
	for name, fault := range map[string]func(sway int){
		"killed": rig.Kill,
		"frozen": func(sway int) { rig.Freeze(t, sway) },
		"killed with its shim": func(sway int) {
			shim := number(t, statusOf(sway, "PPid"))
			rig.Freeze(t, shim)
			rig.Kill(sway)
			rig.AwaitGone(t, sway)
			rig.Kill(shim)
		},
	} {
		grant, holder := r.Lease(onWayland)
		sway, lock := swayOf(t, r, grant.Env["WAYLAND_DISPLAY"]), "/tmp/.X"+grant.Env["DISPLAY"][1:]+"-lock"
		fault(sway)
		rig.Check(t, holder.Close())
		rig.Match(t, r.Must("offstage", "run", "--wayland", "--screen", "640x480", "--", "swaymsg", "-t", "get_outputs"), `"width": 640`)
		rig.AwaitGone(t, sway)
		rig.Await(t, "the files of the sway that was "+name+" to go", func() bool {
			return !strings.Contains(r.Read(lock), fmt.Sprint(" ", sway)) && !exists(filepath.Dir(grant.Env["XAUTHORITY"]))
		})
	}
}

// A sway that is starting can lose a SIGTERM. Here it never gets one, so that the test needs no timing.
func TestASwayThatMissesSIGTERMStillEndsWithItsShim(t *testing.T) {
	r := newWaylandRig(t)
	dir := publicFolder(t, r)
	r.Write(dir+"/bin/sway", fmt.Sprintf("#!/bin/sh\nexec env --block-signal=TERM %s \"$@\"", rig.Need(t, "sway")))
	r.Must("chmod", "-R", "a+rX", dir)
	r.Setenv("PATH", dir+"/bin:"+r.Getenv("PATH"))
	r.Broker("--spares", 0)
	grant, _ := r.Lease(onWayland)
	sway := swayOf(t, r, grant.Env["WAYLAND_DISPLAY"])
	rig.Kill(number(t, statusOf(sway, "PPid")))
	rig.AwaitGone(t, sway)
}

// publicFolder returns a folder that the user nobody owns and can reach. It has copies of offstage's programs.
func publicFolder(t *testing.T, r *rig.Rig) string {
	t.Helper()
	dir, err := os.MkdirTemp("", "public")
	rig.Check(t, err)
	t.Cleanup(func() { _ = os.RemoveAll(dir) })
	r.Must("cp", rig.Program("offstage"), rig.Program("offstaged"), dir)
	r.Must("mkdir", "-p", "-m", "700", dir+"/run", dir+"/.config/sway")
	r.Write(dir+"/.config/sway/config", "xwayland disable\nswaybg_command -\noutput * mode --custom 333x222\n")
	r.Must("chown", "-R", fmt.Sprint(rig.Nobody), dir)
	return dir
}

func TestAnOrdinaryUsersOwnCompositorIsLeftAlone(t *testing.T) {
	r := newWaylandRig(t, "zenity", "xprop")
	as := r.As(rig.Nobody)
	dir := publicFolder(t, r)
	session := append(slices.Clip(as), "env", "-C", dir, "HOME="+dir, "OFFSTAGE_HOME="+dir+"/home", "TMPDIR=/tmp", "PATH="+dir+":/usr/bin:/bin",
		"XDG_RUNTIME_DIR="+dir+"/run", "SWAYSOCK="+dir+"/run/ipc", "GORACE=atexit_sleep_ms=0 halt_on_error=1", "RIG="+r.Dir)
	r.Start("setpriv", session, "WLR_BACKENDS=headless", "WLR_RENDERER=pixman", "sway")
	rig.Await(t, "the user's sway", func() bool { return r.Run("setpriv", session, "swaymsg", "-t", "get_tree").Code == 0 })
	session = append(session, "WAYLAND_DISPLAY=wayland-1", "WAYLAND_SOCKET=99", "DISPLAY=:4711", "WLR_BACKENDS=wayland", "XKB_DEFAULT_LAYOUT=de")
	t.Cleanup(func() { r.Run("setpriv", session, "offstage", "stop", "--force") })
	usersView := func() string { return r.Must("setpriv", session, "sh", "-c", "swaymsg -t get_tree; ls run") }
	before := usersView()

	for _, flags := range [][]string{nil, {"--host-bus"}} {
		run := r.Start("setpriv", session, "offstage", "run", "--wayland", flags, "--", "sh", "-ec",
			`xprop -root >/dev/null; echo $OFFSTAGE_LEASE; echo $DISPLAY; swaymsg output '*' scale 2; DISPLAY= exec zenity --entry --title Ours`)
		lease, display := run.Line(), run.Line()
		r.Must("setpriv", session, "offstage", "windows", lease, "Ours", "--wait", "--timeout", rig.Timeout)
		if flags == nil { // with --host-bus, GTK's settings go in the user's runtime folder
			rig.Equal(t, "the user's own desktop", usersView(), before)
		}
		rig.Match(t, usersView(), `(?s)"width": 333.*"scale": 1\.0`)
		rig.Match(t, r.Exits(1, "setpriv", r.As(rig.Nobody-1), "xprop", "-root", "-display", display).Stderr, "unable to open display")
		r.Must("setpriv", session, "offstage", "input", lease, "type", "yz\n")
		rig.Match(t, run.Exits(0).Stdout, "\nyz\n$")
	}
}

func TestRootGetsWaylandWithOrWithoutUserNamespaces(t *testing.T) {
	r := newWaylandRig(t, "xprop")
	as := r.As(rig.Nobody)
	r.Broker("--spares", 0)
	grant, holder := r.Lease(onWayland)
	sway := swayOf(t, r, grant.Env["WAYLAND_DISPLAY"])
	theirs, _ := os.Readlink(fmt.Sprintf("/proc/%d/ns/user", sway))
	ours, _ := os.Readlink("/proc/self/ns/user")
	rig.Equal(t, "sway's user namespace", theirs, ours)
	rig.Match(t, statusOf(sway, "Uid"), `^(6552\d\t){3}6552\d$`)
	r.Under(grant, "xprop", "-root").Exits(0)
	for _, command := range []string{"xprop -root", "swaymsg -t get_tree", `cat "$XAUTHORITY"`, `ls "$XDG_RUNTIME_DIR"`, `test -e "$WAYLAND_DISPLAY"`} {
		if r.Under(grant, "setpriv", as, "sh", "-c", command).Wait().Code == 0 {
			t.Errorf("another user can run %s", command)
		}
	}
	rig.Check(t, holder.Close())
	r.StopBroker()

	// Root in a rootless container may have no other id to change to. With a network of its own, this broker also
	// relies on no other test's shim to keep sway off the lowest displays.
	script := r.Write("bin/sway", fmt.Sprintf("#!/bin/sh\n[ ! -e %s/full ] || sed -i 's/^xwayland .*/xwayland disable/' \"$3\"\nexec %s \"$@\"\n", r.Dir, rig.Need(t, "sway")))
	r.Setenv("PATH", filepath.Dir(script)+":"+r.Getenv("PATH"))
	rig.Match(t, r.Must("unshare", unshare(t, r, "--net"), "sh", "-ec",
		`offstaged start --spares 0 >&2; offstage run --wayland -- sh -ec 'xprop -root >&2; echo $DISPLAY'`), `^:([3-9]|[12]\d|3[012])$`)

	// The script now stands in for a sway that finds every display taken.
	r.Write("full", "")
	result := r.Exits(0, "offstage", "run", "--wayland", "--scale", 2, "--", "sh", "-c", `echo "${DISPLAY-unset}$OFFSTAGE_DESKTOP_WARNING"`)
	rig.Equal(t, "the display", result.Stdout, "unset\n")
	rig.Match(t, result.Stderr, `warning: the desktop has no DISPLAY .* from :3 to :32`)
}

// withOwnDisplays runs a script that has its own X sockets, and returns its output. In the script, `displays FOLDER`
// starts that fixture and sets $pid.
func withOwnDisplays(t *testing.T, r *rig.Rig, script string) string {
	t.Helper()
	r.Must("mkdir", "-p", "-m", "1777", "/tmp/.X11-unix")
	return r.Must("unshare", unshare(t, r, "--net", "--mount"), "sh", "-ec", `mount -t tmpfs -o mode=1777 tmpfs /tmp/.X11-unix
		displays() { mkfifo ready; fixture displays "$1" >ready 2>&1 & read -r pid <ready; }
		`+script)
}

// Starts that overlap rely on the first one to keep sway off :0 to :2. Here the first dies just before sway looks.
func TestTheUsersDisplaysStayFreeWhenTheirGuardDies(t *testing.T) {
	r := newWaylandRig(t)
	script := r.Write("bin/sway", fmt.Sprintf(`#!/bin/sh
		if [ -e %[1]s/guard ]; then
			kill -9 $(cat %[1]s/guard); rm %[1]s/guard
			while grep -q '@/tmp/.X11-unix/X[012]' /proc/net/unix; do sleep 0.01; done
		fi
		exec %s "$@"`, r.Dir, rig.Need(t, "sway")))
	r.Setenv("PATH", filepath.Dir(script)+":"+r.Getenv("PATH"))
	rig.Match(t, withOwnDisplays(t, r, `offstaged start --spares 0 >&2
		displays @/tmp/.X11-unix; echo $pid >guard
		offstage run --wayland -- sh -c 'echo $DISPLAY $(ls /tmp/.X11-unix)'`), `^:([3-9]|\d\d) X([3-9]|\d\d)$`)
	rig.Equal(t, "whether the guard is still running", exists(r.Dir+"/guard"), false)
}

func TestWhatADeadSwayLeftOnTheUsersDisplaysIsRemoved(t *testing.T) {
	r := newWaylandRig(t)
	// The locks are still shared, and one of them may belong to a real X server.
	rig.Equal(t, "the sockets that are left", withOwnDisplays(t, r, `displays /tmp/.X11-unix; kill -9 $pid; wait
		for n in 0 1 2; do [ ! -e /tmp/.X$n-lock ] || rm /tmp/.X11-unix/X$n; done
		offstaged start --spares 0 >&2; offstage ps >&2; ls /tmp/.X11-unix`), "")
}

func TestWhatCannotWorkOnWaylandIsRefused(t *testing.T) {
	r := newWaylandRig(t)
	r.Setenv("PATH", filepath.Dir(rig.Program("offstage")))
	r.Broker("--spares", 0)
	for flags, message := range map[string]string{
		"--wayland":              `sway is not installed; install it with: sudo .* sway`,
		"--wayland --scale 0":    `--scale is 0`,
		"--wayland --scale NaN":  `--scale is NaN`,
		"--wayland --no-desktop": `--no-desktop cannot go with --wayland`,
		"--scale 2":              `--scale needs --wayland`,
	} {
		rig.Match(t, r.Exits(125, "offstage", "run", strings.Fields(flags), "--", "fixture", "exit", 0).Stderr, message)
	}
	rig.Match(t, r.API().Expect(400, "POST /v1/leases", `{"desktop_kind": "wayland", "scale": 9}`), `from 0.5 to 4`)
	rig.Match(t, r.API().Expect(400, "POST /v1/leases", `{"desktop_kind": "wayland", "scale": "2"}`), `scale must be a number`)
	rig.Match(t, r.Run("offstage", "doctor").Stdout, `compositor.*sway is not installed`)
}

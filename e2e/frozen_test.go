//go:build linux

package e2e

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strconv"
	"syscall"
	"testing"

	"golang.org/x/sys/unix"

	"github.com/offstage-dev/offstage/internal/testing/rig"
	"github.com/offstage-dev/offstage/protocol"
)

// These patterns match the command lines of a desktop's processes.
const (
	xServerPart = `^\S*Xvfb `
	busPart     = `^\S*dbus-daemon `
	wmPart      = `^\S*openbox `
	shimPart    = `__shim desktop`
)

// freezePart stops the rig's one process that matches pattern, and returns its pid.
func freezePart(t *testing.T, r *rig.Rig, pattern string) int {
	t.Helper()
	var pids []int
	rig.Await(t, "one process like "+pattern, func() bool { pids = matching(r, pattern); return len(pids) == 1 })
	rig.Freeze(t, pids[0])
	rig.Await(t, "it to stop", func() bool { return stopped(pids[0]) })
	return pids[0]
}

// leaveDesktopIdle leaves the one slot with a clean desktop that has a window manager.
func leaveDesktopIdle(t *testing.T, r *rig.Rig) {
	t.Helper()
	grant, c := r.Lease(protocol.LeaseRequest{WM: true})
	rig.Check(t, c.Release(r.Context(), grant.Lease))
	// A request to clear a desktop that is being scrubbed is answered when the scrub is over.
	r.Must("offstage", "end", "--slot", 1)
}

// useDesktop runs a command that needs the X server, the bus and the window manager.
func useDesktop(r *rig.Rig) {
	r.Must("offstage", "run", "--no-wait", "--wm", "--", "sh", "-ec", `
		xprop -root _NET_SUPPORTING_WM_CHECK | grep -q window
		test -S /tmp/.X11-unix/X${DISPLAY#:}
		dbus-send --print-reply --dest=org.freedesktop.DBus / org.freedesktop.DBus.GetId`)
}

func newDesktopRig(t *testing.T) *rig.Rig {
	t.Helper()
	r := newRig(t, "Xvfb", "xprop", "openbox", "dbus-daemon", "dbus-send")
	r.Broker("--max", 1, "--start-timeout", "1h")
	return r
}

func TestAFrozenIdleDesktopIsNotLent(t *testing.T) {
	r := newDesktopRig(t)
	for _, part := range []string{xServerPart, busPart, wmPart, shimPart} {
		leaveDesktopIdle(t, r)
		pid := freezePart(t, r, part)
		useDesktop(r)
		rig.Equal(t, "whether the frozen "+part+" lives", rig.Alive(pid), false)
	}
}

func TestADesktopThatFreezesUnderALeaseIsReplaced(t *testing.T) {
	slow(t)
	r := newDesktopRig(t)
	for _, part := range []string{xServerPart, busPart, wmPart, shimPart} {
		n := startTenant(t, r, "--wm")
		pid := freezePart(t, r, part)
		r.Must("offstage", "ps")
		if part == xServerPart || part == shimPart {
			rig.Match(t, r.Exits(1, "offstage", "screenshot", n.lease, "-o", "shot.png").Stderr, fmt.Sprintf(`process %d \(.*\) is frozen`, pid))
		}
		n.finish()
		useDesktop(r)
		rig.Equal(t, "whether the frozen "+part+" lives", rig.Alive(pid), false)
		r.Must("offstage", "end", "--slot", 1)
	}
}

func TestAFrozenDirtyDesktopHoldsUpNeitherAWaiterNorStop(t *testing.T) {
	slow(t)
	r := newDesktopRig(t)
	for _, next := range [][]string{{"run", "--", "xprop", "-root"}, {"stop"}} {
		grant, c := r.Lease(protocol.LeaseRequest{})
		r.Window(grant)
		rig.Check(t, c.Close())
		r.AwaitSlot(1, "dirty")
		pid := freezePart(t, r, xServerPart)
		r.Must("offstage", next)
		rig.Equal(t, "whether the frozen server lives", rig.Alive(pid), false)
	}
}

// A debugger's stop, like a frozen cgroup, is not the state that a stop signal causes, and SIGCONT does not end it.
func TestADesktopShimThatCannotBeContinuedIsKilled(t *testing.T) {
	slow(t)
	r := newDesktopRig(t)
	leaveDesktopIdle(t, r)
	parts := matching(r, xServerPart+"|"+busPart+"|"+wmPart)
	shim := matching(r, shimPart)[0]
	debugger := r.Start("fixture", "attach", shim)
	if debugger.Line() != "attached" {
		t.Skip("this system does not allow ptrace")
	}
	useDesktop(r)
	rig.Equal(t, "the old desktop's parts", slices.DeleteFunc(parts, func(pid int) bool { return !rig.Alive(pid) }), []int{})
	debugger.Kill()
	rig.AwaitGone(t, shim)
}

func init() {
	// attach stops every thread of a process as a debugger does, until the process has ended.
	rig.Fixtures["attach"] = func(args []string) error {
		runtime.LockOSThread()
		threads, err := os.ReadDir("/proc/" + args[0] + "/task")
		for _, thread := range threads {
			id, _ := strconv.Atoi(thread.Name())
			err = errors.Join(err, unix.PtraceSeize(id), unix.PtraceInterrupt(id))
		}
		if err != nil {
			fmt.Println(err)
			return nil
		}
		fmt.Println("attached")
		for {
			if _, err := unix.Wait4(-1, nil, unix.WALL, nil); errors.Is(err, unix.ECHILD) {
				return nil
			}
		}
	}
}

func TestTheFrozenPartsOfAKilledShimEnd(t *testing.T) {
	r := newDesktopRig(t)
	leaveDesktopIdle(t, r)
	frozen := []int{freezePart(t, r, xServerPart), freezePart(t, r, busPart), freezePart(t, r, wmPart)}
	rig.Kill(matching(r, shimPart)[0])
	rig.AwaitGone(t, frozen...)
}

func TestAFrozenDesktopShimIsAdoptedWhenItAnswers(t *testing.T) {
	slow(t)
	r := newRig(t, "Xvfb", "xprop")
	r.Broker("--max", 2, "--spares", 0)
	n := startTenant(t, r)
	x := server(t, r, n.env["DISPLAY"])
	shim := freezePart(t, r, shimPart)
	r.KillBroker()
	r.AwaitLeases(1)
	r.Must("offstage", "run", "--", "xprop", "-root")
	rig.Check(t, syscall.Kill(shim, syscall.SIGCONT))
	rig.Await(t, "a picture", func() bool { return r.Run("offstage", "screenshot", n.lease, "-o", "shot.png").Code == 0 })
	rig.Equal(t, "the lease's X server", server(t, r, n.env["DISPLAY"]), x)

	// A shim that never answers is ended before the slot gets its next desktop.
	rig.Freeze(t, shim)
	r.KillBroker()
	r.AwaitLeases(1)
	n.finish()
	r.AwaitLeases(0)
	grant, _ := r.Lease(protocol.LeaseRequest{})
	rig.Equal(t, "the next lease's slot", grant.Slot, 1)
	rig.Equal(t, "whether the old shim or server lives", rig.Alive(shim) || rig.Alive(x), false)
}

func TestAnIdleDesktopThatHasLostAFileIsNotLent(t *testing.T) {
	r := newDesktopRig(t)
	for _, remove := range []func(x int){
		func(int) { rig.Check(t, os.RemoveAll(filepath.Join(r.Home, "desktops"))) },
		func(x int) {
			rig.Check(t, os.Remove("/tmp/.X11-unix/X"+rig.Match(t, r.Processes()[x], `Xvfb :(\d+)`)[1]))
		},
		func(int) {
			bus := r.Processes()[matching(r, busPart)[0]]
			rig.Check(t, os.RemoveAll(rig.Match(t, bus, `path=(/tmp/offstage-display-[^/]+)/`)[1]))
		},
	} {
		leaveDesktopIdle(t, r)
		x := matching(r, xServerPart)[0]
		remove(x)
		grant, c := r.Lease(protocol.LeaseRequest{WM: true})
		rig.Equal(t, "whether the damaged desktop lives", rig.Alive(x), false)
		r.Under(grant, "xprop", "-root").Exits(0)
		rig.Check(t, c.Release(r.Context(), grant.Lease))
	}
}

func TestALeasedDesktopSurvivesTheDeletionOfItsFiles(t *testing.T) {
	r := newDesktopRig(t)
	n := startTenant(t, r)
	x, cookie := server(t, r, n.env["DISPLAY"]), n.env["XAUTHORITY"]
	for _, path := range []string{cookie, filepath.Dir(cookie), cookie} {
		rig.Check(t, os.RemoveAll(path))
		rig.Await(t, "the cookie to be restored", func() bool { return r.Read(cookie) != "" })
	}
	rig.Check(t, os.RemoveAll(filepath.Join(r.Home, "desktops")))
	r.KillBroker()
	r.AwaitLeases(1)
	r.Must("offstage", "exec", n.lease, "--", "xprop", "-root")
	r.Exits(1, "offstage", "exec", n.lease, "--", "env", "XAUTHORITY="+os.DevNull, "xprop", "-root")
	r.Must("offstage", "screenshot", n.lease, "-o", "shot.png")
	r.Must("offstage", "stop")
	rig.Equal(t, "whether the server or the lease's folder is left", rig.Alive(x) || exists(filepath.Dir(cookie)), false)
}

func TestADesktopWhoseStartIsInterruptedIsStartedAgain(t *testing.T) {
	r := newRig(t, "Xvfb", "xprop")
	// The script runs and removes the file "fault", if there is one, before it becomes the X server.
	script := fmt.Sprintf("#!/bin/sh\ncd '%s'\nmv fault used && . ./used\nexec '%s' \"$@\"\n", r.Dir, rig.Need(t, "Xvfb"))
	faulty := r.Write("faulty", script)
	for _, fault := range []string{"kill -KILL $$", "kill -KILL $PPID; exit", "kill -STOP $$"} {
		r.Broker("--max", 1, "--spares", 0, "--start-timeout", "1h", "--xvfb-path", faulty)
		r.Write("fault", fault)
		r.Must("offstage", "run", "--no-wait", "--", "xprop", "-root")
		rig.Equal(t, "the fault that happened", r.Read("used"), fault)
		r.Must("offstage", "stop")
	}
}

//go:build linux

package sway

import (
	"errors"
	"fmt"
	"io/fs"
	"net"
	"os"
	"strconv"
	"strings"
	"syscall"

	"github.com/offstage-dev/offstage/internal/desktop/wayland"
	"github.com/offstage-dev/offstage/internal/desktop/xvfb"
	"github.com/offstage-dev/offstage/internal/system/proc"
)

// Sway takes the first free display number up to lastDisplay, which is below those of offstage's X desktops and of
// xvfb-run. It starts Xwayland when the first X program connects. The numbers below firstDisplay are left for the
// user's own servers, which often ask for one of them by number.
const firstDisplay, lastDisplay = 3, 32

const socketFolder = "/tmp/.X11-unix"

// noDisplay is the warning for a desktop whose sway could not make room for Xwayland.
var noDisplay = fmt.Sprintf("the desktop has no DISPLAY for X programs, because sway can use none from :%d to :%d; "+
	"use fewer Wayland desktops at once, or check that %s belongs to root and has mode 1777", firstDisplay, lastDisplay, socketFolder)

// script starts Xwayland in sway's place. It adds a cookie, and keeps the server from resetting when its last
// program exits, which would refuse the next one now and then.
const script = `#!/bin/sh
for arg do
	shift
	case "$previous $arg" in *" -terminate" | "-terminate "[0-9]*) ;; *) set -- "$@" "$arg" ;; esac
	previous=$arg
done
exec %s "$@" -noreset -auth %s %s
`

// scriptPath is where sway finds the script. It is a descriptor and not a file, because /tmp may forbid programs.
const scriptPath = "/proc/self/fd/4"

// xwayland holds what a sway that is starting needs for its X server.
type xwayland struct {
	installed bool
	script    *os.File
	guard     *guard // nil unless it is installed
}

func prepareXwayland(cookieFile string, otherUser bool) (*xwayland, error) {
	program, notFound := find("Xwayland")
	more := ""
	if otherUser {
		more = "-extension MIT-SHM" // the server could not open the memory that root's programs share
	}
	quote := func(word string) string { return "'" + strings.ReplaceAll(word, "'", `'\''`) + "'" }
	file, err := wayland.MemoryFile(fmt.Sprintf(script, quote(program), quote(cookieFile), more))
	if err != nil {
		return nil, err
	}
	x := &xwayland{installed: notFound == nil, script: file}
	if x.installed {
		xvfb.MakeSocketFolder() // sway would make one that nobody else can write to
		giveToRoot(socketFolder)
		x.guard = newGuard(socketFolder, othersDisplays())
	}
	return x, nil
}

func (x *xwayland) setting() string {
	if x.installed {
		return "enable"
	}
	return "disable"
}

func lockFile(display int) string   { return fmt.Sprintf("/tmp/.X%d-lock", display) }
func socketFile(display int) string { return fmt.Sprint(socketFolder, "/X", display) }

// giveToRoot makes root the owner of the folder that all users' sockets share, as an X server that runs as root does.
// Sway refuses that folder if another user made it.
func giveToRoot(folder string) {
	const shared = syscall.S_IFDIR | syscall.S_ISVTX | 0o777
	var info syscall.Stat_t
	if os.Geteuid() == 0 && syscall.Lstat(folder, &info) == nil && info.Mode == shared && info.Uid != 0 {
		_ = os.Lchown(folder, 0, 0)
	}
}

// othersDisplays lists the displays that sway must skip although they have no lock. One that has a socket is in use,
// as the host's is in a container, and sway would replace that socket with its own. Xwayland might not start on one
// that has another user's keymap.
func othersDisplays() (displays []int) {
	for display := range lastDisplay + 1 {
		var keymap syscall.Stat_t
		othersKeymap := syscall.Lstat(xvfb.KeymapFile(display), &keymap) == nil && !runsOurSways(int(keymap.Uid))
		if display < firstDisplay || othersKeymap || !missing(socketFile(display)) && missing(lockFile(display)) {
			displays = append(displays, display)
		}
	}
	return displays
}

// checkDisplay returns an error if sway has taken a display that is left for the user's own servers. The start that
// guarded the display has then died, so another try will guard it itself.
func checkDisplay(name string) error {
	if display, err := strconv.Atoi(strings.TrimPrefix(name, ":")); err == nil && display < firstDisplay {
		return fmt.Errorf("sway took the display %s, which is left for your own X servers", name)
	}
	return nil
}

// started releases what only the start needed.
func (x *xwayland) started() {
	_ = x.script.Close()
	if x.guard != nil {
		go x.guard.release()
	}
}

func lockedBy(display int) (pid int) {
	lock, _ := os.ReadFile(lockFile(display))
	pid, _ = strconv.Atoi(strings.Trim(string(lock), " \n\x00"))
	return pid
}

func removeDisplay(display int) {
	_ = os.Remove(socketFile(display))
	_ = os.Remove(xvfb.KeymapFile(display))
	_ = os.Remove(lockFile(display))
}

// releaseDisplay removes the X display's files of a sway that has died or is about to be killed.
func releaseDisplay(sway int) {
	for display := range lastDisplay + 1 {
		if lockedBy(display) == sway {
			removeDisplay(display)
		}
	}
}

// running reports whether a process exists and is not a zombie, as a sway whose shim was killed can be for a while.
func running(pid int) bool {
	_, live := proc.ActivityOf(pid)
	return live
}

// SweepDisplays removes the X displays' files that this user's sways left when they were killed. It includes the
// displays below firstDisplay, because a sway takes one of those if the process that guards it dies.
func SweepDisplays() {
	for display := range lastDisplay + 1 {
		if !seemsAbandoned(display) {
			continue
		}
		address, ok := occupy(socketFile(display)) // so that no sway takes the display meanwhile
		if !ok {
			continue
		}
		if conn, err := net.Dial("unix", socketFile(display)); err == nil {
			_ = conn.Close() // its server is in another container
		} else if errors.Is(err, syscall.ECONNREFUSED) || errors.Is(err, fs.ErrNotExist) {
			removeDisplay(display)
		}
		_ = syscall.Close(address)
	}
}

// seemsAbandoned reports whether a display's files could be those of a sway of ours that has died.
//
// The socket can be left without its lock. A sway that is starting removes a dead one's lock, and then skips that
// display if the dead one's Xwayland still has its address. The keymap can be left alone too, because its compiler
// may outlive the sway.
func seemsAbandoned(display int) bool {
	var file syscall.Stat_t
	if syscall.Lstat(lockFile(display), &file) != nil {
		found := syscall.Lstat(socketFile(display), &file) == nil || syscall.Lstat(xvfb.KeymapFile(display), &file) == nil
		return found && runsOurSways(int(file.Uid))
	}
	pid := lockedBy(display)
	return runsOurSways(int(file.Uid)) && pid > 0 && !running(pid)
}

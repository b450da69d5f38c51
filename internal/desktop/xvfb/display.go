//go:build linux

package xvfb

import (
	"errors"
	"fmt"
	"io/fs"
	"net"
	"os"
	"strconv"
	"strings"
	"syscall"

	"github.com/offstage-dev/offstage/internal/proc"
)

// Where the pools' display numbers start: above those of real screens, xvfb-run (from 99) and ssh -X (to 1000).
const (
	FirstOfBrowsers = 1100
	FirstOfSlots    = 2000
)

var errTaken = errors.New("no display is vacant")

// display is a display number that no other shim, of any user, will try to take.
// Other programs' servers are kept off it by Xvfb's own lock file.
type display struct {
	number int
	claim  net.Listener
}

func reserveDisplay(from, last, step int) (*display, error) {
	for number := from; number <= last; number += step {
		// An abstract socket goes with its process, so this claim is never stale.
		claim, err := net.Listen("unix", fmt.Sprint("@offstage/display/", number))
		if errors.Is(err, syscall.EADDRINUSE) {
			continue
		} else if err != nil {
			return nil, err
		}
		if d := (&display{number: number, claim: claim}); d.vacant() {
			return d, nil
		}
		_ = claim.Close()
	}
	return nil, errTaken
}

func (d *display) name() string   { return fmt.Sprint(":", d.number) }
func (d *display) lock() string   { return fmt.Sprintf("/tmp/.X%d-lock", d.number) }
func (d *display) socket() string { return fmt.Sprint("/tmp/.X11-unix/X", d.number) }

func (d *display) lockedBy() int {
	text, _ := os.ReadFile(d.lock())
	pid, _ := strconv.Atoi(strings.TrimSpace(string(text)))
	return pid
}

// vacant allows for what a killed server of this user's left, which Xvfb replaces.
func (d *display) vacant() bool {
	for _, address := range []string{"@" + d.socket(), d.socket()} {
		if conn, err := net.Dial("unix", address); err == nil {
			_ = conn.Close()
			return false
		}
	}
	for _, path := range []string{d.lock(), d.socket()} {
		info, err := os.Lstat(path)
		if !errors.Is(err, fs.ErrNotExist) && (err != nil || int(info.Sys().(*syscall.Stat_t).Uid) != os.Geteuid()) {
			return false
		}
	}
	pid := d.lockedBy()
	return pid == 0 || errors.Is(syscall.Kill(pid, 0), syscall.ESRCH)
}

// release removes what server left, if it was killed, and gives up the number.
func (d *display) release(server *proc.Child) {
	if server != nil && d.lockedBy() == server.PID {
		_ = os.Remove(d.socket())
		_ = os.Remove(d.lock())
	}
	_ = d.claim.Close()
}

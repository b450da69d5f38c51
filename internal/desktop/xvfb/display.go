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

	"github.com/offstage-dev/offstage/internal/system/proc"
)

var errTaken = errors.New("no display is vacant")

// display is a reserved display number, which no other shim of any user will try to take. Xvfb's own lock file
// keeps other programs' servers from using it.
type display struct {
	number int
	claim  net.Listener
	// ownsSocket means that we created the socket file, which the server therefore does not remove.
	ownsSocket bool
}

func reserveDisplay(from, last, step int) (*display, error) {
	for number := from; number <= last; number += step {
		// An abstract socket disappears with its process, so this claim is never stale.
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

// KeymapFile is where a display's server compiles its keymap whenever it starts or resets. A server that is ended just
// then leaves the file, and no other user's server can start on that display until it has gone.
func KeymapFile(number int) string { return fmt.Sprintf("/tmp/server-%d.xkm", number) }

// rootsKeymapFile is used in place of KeymapFile by a server that may write there.
func rootsKeymapFile(number int) string { return fmt.Sprintf("/var/lib/xkb/server-%d.xkm", number) }

func (d *display) lockedBy() int {
	text, _ := os.ReadFile(d.lock())
	pid, _ := strconv.Atoi(strings.TrimSpace(string(text)))
	return pid
}

// vacant reports whether no server uses the display. Files left by a killed server of this user do not count,
// because Xvfb replaces them.
func (d *display) vacant() bool {
	for _, address := range []string{"@" + d.socket(), d.socket()} {
		if conn, err := net.Dial("unix", address); err == nil {
			_ = conn.Close()
			return false
		}
	}
	for _, path := range []string{d.lock(), d.socket(), KeymapFile(d.number)} {
		info, err := os.Lstat(path)
		if !errors.Is(err, fs.ErrNotExist) && (err != nil || int(info.Sys().(*syscall.Stat_t).Uid) != os.Geteuid()) {
			return false
		}
	}
	pid := d.lockedBy()
	return pid == 0 || errors.Is(syscall.Kill(pid, 0), syscall.ESRCH)
}

// release gives up the display number. If server was killed, release also removes the files that it left.
func (d *display) release(server *proc.Child) {
	if server != nil && d.lockedBy() == server.PID {
		_ = os.Remove(d.socket())
		_ = os.Remove(d.lock())
	}
	if d.vacant() {
		_ = os.Remove(KeymapFile(d.number))
		_ = os.Remove(rootsKeymapFile(d.number))
		if d.ownsSocket {
			_ = os.Remove(d.socket())
		}
	}
	_ = d.claim.Close()
}

// RemoveSocket removes the socket file of a display, such as ":2000", unless a server uses it. Call it if the process
// that started the server early was killed.
func RemoveSocket(name string) {
	if number, err := strconv.Atoi(strings.TrimPrefix(name, ":")); err == nil {
		if d, err := reserveDisplay(number, number, 1); err == nil {
			d.ownsSocket = true
			d.release(nil)
		}
	}
}

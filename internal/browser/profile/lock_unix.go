//go:build unix

package profile

import (
	"fmt"
	"net"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/offstage-dev/offstage/internal/proc"
)

// unlock clears a lock that no live browser has. Chromium would stop at a dialog
// over one from another host name, and hand its window to the owner of a live one.
func unlock(name, dir string) error {
	owner, err := os.Readlink(filepath.Join(dir, "SingletonLock"))
	if err == nil && lockIsLive(dir, owner) {
		return fmt.Errorf("profile %q %w (host and pid %s); close that first", name, ErrInUse, owner)
	}
	for _, file := range []string{"SingletonLock", "SingletonSocket", "SingletonCookie"} {
		_ = os.Remove(filepath.Join(dir, file))
	}
	return nil
}

func lockIsLive(dir, owner string) bool {
	if socket, err := os.Readlink(filepath.Join(dir, "SingletonSocket")); err == nil {
		if conn, err := net.Dial("unix", socket); err == nil {
			_ = conn.Close()
			return true
		}
	}
	host, _ := os.Hostname()
	number, here := strings.CutPrefix(owner, host+"-")
	pid, _ := strconv.Atoi(number)
	// After a reboot the pid may be anybody's, even another profile's browser.
	return here && slices.ContainsFunc(proc.Args(pid), func(arg string) bool { return strings.Contains(arg, filepath.Base(dir)) })
}

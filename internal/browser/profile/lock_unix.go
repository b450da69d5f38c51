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
	"syscall"

	"github.com/offstage-dev/offstage/internal/system/proc"
)

// unlock removes a stale profile lock, and returns an error if a running browser holds the lock. Chromium would show a
// dialog for a lock left under another host name, and would open its window in the other browser if the lock is live.
func unlock(name, dir string) error {
	if pid := firefoxIn(dir); pid != 0 {
		return fmt.Errorf("profile %q %w (pid %d); close that first", name, ErrInUse, pid)
	}
	owner, err := os.Readlink(filepath.Join(dir, "SingletonLock"))
	if err == nil && lockIsLive(dir, owner) {
		return fmt.Errorf("profile %q %w (host and pid %s); close that first", name, ErrInUse, owner)
	}
	for _, file := range []string{"SingletonLock", "SingletonSocket", "SingletonCookie"} {
		_ = os.Remove(filepath.Join(dir, file))
	}
	return nil
}

// firefoxIn returns the pid of the Firefox that has locked a data folder, or 0. Its lock ends with it.
func firefoxIn(dir string) int {
	file, err := os.Open(filepath.Join(dir, ".parentlock"))
	if err != nil {
		return 0
	}
	defer file.Close()
	lock := syscall.Flock_t{Type: syscall.F_WRLCK}
	if syscall.FcntlFlock(file.Fd(), syscall.F_GETLK, &lock) != nil || lock.Type == syscall.F_UNLCK {
		return 0
	}
	return int(lock.Pid)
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
	// After a reboot the pid may belong to any process, even another profile's browser, so check its arguments.
	return here && slices.ContainsFunc(proc.Args(pid), func(arg string) bool { return strings.Contains(arg, filepath.Base(dir)) })
}

// IsLocked reports whether an error came from a file that another program has locked, which happens only on Windows.
func IsLocked(error) bool { return false }

package profile

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"

	"golang.org/x/sys/windows"
)

// unlock returns an error if a running browser holds the profile's lock. There are no stale locks to remove on Windows:
// the lock is a file that Chromium keeps open, and it disappears when Chromium exits.
func unlock(name, dir string) error {
	lock, err := os.OpenFile(filepath.Join(dir, "lockfile"), os.O_WRONLY, 0)
	if errors.Is(err, windows.ERROR_SHARING_VIOLATION) {
		return fmt.Errorf("profile %q %w; close that first", name, ErrInUse)
	}
	_ = lock.Close()
	return nil
}

// IsLocked reports whether an error came from a file that another program has locked.
func IsLocked(err error) bool {
	return errors.Is(err, windows.ERROR_SHARING_VIOLATION) || errors.Is(err, windows.ERROR_LOCK_VIOLATION)
}

package profile

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"

	"golang.org/x/sys/windows"
)

// unlock has no stale lock to clear: Chromium's is a file that it keeps open, and that goes when it does.
func unlock(name, dir string) error {
	lock, err := os.OpenFile(filepath.Join(dir, "lockfile"), os.O_WRONLY, 0)
	if errors.Is(err, windows.ERROR_SHARING_VIOLATION) {
		return fmt.Errorf("profile %q %w; close that first", name, ErrInUse)
	}
	_ = lock.Close()
	return nil
}

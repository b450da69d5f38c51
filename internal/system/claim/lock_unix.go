//go:build unix

package claim

import (
	"errors"
	"os"
	"syscall"
)

// folderLock is a lock on a folder itself, so deleting files from the folder does not affect it.
type folderLock struct{ dir *os.File }

// lockFolder creates the folder if necessary and locks it. It returns nil if another process has the lock.
func lockFolder(path string) (*folderLock, error) {
	if err := os.MkdirAll(path, 0o700); err != nil {
		return nil, err
	}
	dir, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	// Any other error means that the file system cannot lock folders, as with NFS.
	if errors.Is(syscall.Flock(int(dir.Fd()), syscall.LOCK_EX|syscall.LOCK_NB), syscall.EWOULDBLOCK) {
		return nil, dir.Close()
	}
	return &folderLock{dir}, nil
}

// isAt reports whether path still names the locked folder.
func (l *folderLock) isAt(path string) bool {
	locked, _ := l.dir.Stat()
	now, err := os.Stat(path)
	return err == nil && os.SameFile(locked, now)
}

func (l *folderLock) release() { _ = l.dir.Close() }

package daemon

import (
	"os"

	"golang.org/x/sys/unix"
)

// watchFolders calls changed whenever something is deleted from one of dirs or renamed there, until stop is
// called. If the user has no inotify instance left, it does nothing, and the broker restores its files only
// when a command asks it to.
func watchFolders(dirs []string, changed func()) (stop func()) {
	fd, err := unix.InotifyInit1(unix.IN_CLOEXEC | unix.IN_NONBLOCK)
	if err != nil {
		return func() {}
	}
	for _, dir := range dirs {
		_, _ = unix.InotifyAddWatch(fd, dir, unix.IN_DELETE|unix.IN_MOVE|unix.IN_MOVE_SELF)
	}
	events := os.NewFile(uintptr(fd), "inotify")
	go func() {
		for buffer := make([]byte, 4096); ; changed() {
			if _, err := events.Read(buffer); err != nil {
				return
			}
		}
	}()
	return func() { go events.Close() } // the kernel takes milliseconds to close it
}

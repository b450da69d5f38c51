package daemon

import (
	"errors"
	"os"

	"golang.org/x/sys/unix"
)

// watchFolders calls changed whenever the list of files in one of dirs changes, until stop is called.
func watchFolders(dirs []string, changed func()) (stop func()) {
	queue, err := unix.Kqueue()
	if err != nil {
		return func() {}
	}
	const stopEvent = 0
	var opened []*os.File
	changes := []unix.Kevent_t{{Ident: stopEvent, Filter: unix.EVFILT_USER, Flags: unix.EV_ADD}}
	for _, path := range dirs {
		if dir, err := os.Open(path); err == nil {
			opened = append(opened, dir)
			changes = append(changes, unix.Kevent_t{
				Ident: uint64(dir.Fd()), Filter: unix.EVFILT_VNODE, Flags: unix.EV_ADD | unix.EV_CLEAR,
				Fflags: unix.NOTE_WRITE | unix.NOTE_DELETE | unix.NOTE_RENAME,
			})
		}
	}
	_, err = unix.Kevent(queue, changes, nil, nil)
	done := make(chan struct{})
	go func() {
		defer close(done)
		for events := make([]unix.Kevent_t, 1); err == nil || errors.Is(err, unix.EINTR); changed() {
			if _, err = unix.Kevent(queue, nil, events, nil); events[0].Filter == unix.EVFILT_USER {
				return
			}
		}
	}()
	return func() {
		_, _ = unix.Kevent(queue, []unix.Kevent_t{{Ident: stopEvent, Filter: unix.EVFILT_USER, Fflags: unix.NOTE_TRIGGER}}, nil, nil)
		<-done
		_ = unix.Close(queue)
		for _, dir := range opened {
			_ = dir.Close()
		}
	}
}

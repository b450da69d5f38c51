//go:build unix

package run

import (
	"os"
	"strconv"

	"golang.org/x/sys/unix"

	"github.com/offstage-dev/offstage/internal/system/proc"
)

// linger reports that a command in an open lease has exited, and then looks after the processes that it left, until they
// exit or the lease ends.
func (o *owner) linger() {
	dropInheritedFiles()
	_ = os.Chdir("/")
	o.link.send(report{Status: o.status, Lingers: true})
	empty := make(chan struct{})
	go func() { o.tree.AwaitEmpty(o.exempt); close(empty) }()
	o.await(empty, nil)
	o.tree.End(proc.Grace, o.exempt)
}

// dropInheritedFiles lets go of the caller's streams and other files, so that a caller that reads the command's output
// to its end does not wait for this shim. Those are the descriptors that are not marked close-on-exec.
func dropInheritedFiles() {
	null, err := os.OpenFile(os.DevNull, os.O_RDWR, 0)
	if err != nil {
		return
	}
	defer null.Close()
	open, _ := os.ReadDir("/dev/fd")
	for _, entry := range open {
		fd, _ := strconv.Atoi(entry.Name())
		if flags, err := unix.FcntlInt(uintptr(fd), unix.F_GETFD, 0); err == nil && flags&unix.FD_CLOEXEC == 0 {
			_ = unix.Dup2(int(null.Fd()), fd)
		}
	}
}

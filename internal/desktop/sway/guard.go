//go:build linux

package sway

import (
	"errors"
	"fmt"
	"os"
	"syscall"
	"time"
)

// lockPatience limits the wait for the lock of the sockets' folder, which anybody can take.
const lockPatience = time.Second

// guard keeps a sway that is starting off some displays.
//
// Sway cannot be told which display to take, but it skips one whose abstract address is bound. Nothing listens at a
// guarded address, so that display's programs still go on to its socket file.
//
// Only one process can bind an address, so starts that overlap rely on each other's guards. Each start therefore has a
// shared lock on the sockets' folder, and addresses are given up only under the exclusive lock.
type guard struct {
	folder    *os.File // nil if it cannot be opened
	addresses []int
}

// newGuard guards displays whose sockets belong in folder.
func newGuard(folder string, displays []int) *guard {
	g := new(guard)
	g.folder, _ = os.OpenFile(folder, os.O_RDONLY|syscall.O_DIRECTORY, 0)
	for began := time.Now(); errors.Is(g.lock(syscall.LOCK_SH|syscall.LOCK_NB), syscall.EWOULDBLOCK) && time.Since(began) < lockPatience; {
		time.Sleep(time.Millisecond)
	}
	for _, display := range displays {
		if fd, ok := occupy(fmt.Sprint(folder, "/X", display)); ok {
			g.addresses = append(g.addresses, fd)
		}
	}
	return g
}

func (g *guard) lock(how int) error { return syscall.Flock(int(g.folder.Fd()), how) }

// release ends this start. It blocks until no other start can be relying on its addresses, and then frees them.
func (g *guard) release() {
	if len(g.addresses) > 0 {
		_ = g.lock(syscall.LOCK_EX) // this gives up the shared lock before it waits
	}
	for _, fd := range g.addresses {
		_ = syscall.Close(fd)
	}
	_ = g.folder.Close()
}

// occupy binds the abstract address of a display's socket, without listening there.
func occupy(socket string) (fd int, ok bool) {
	fd, err := syscall.Socket(syscall.AF_UNIX, syscall.SOCK_STREAM|syscall.SOCK_CLOEXEC, 0)
	if err != nil {
		return 0, false
	}
	if syscall.Bind(fd, &syscall.SockaddrUnix{Name: "@" + socket}) != nil {
		_ = syscall.Close(fd)
		return 0, false
	}
	return fd, true
}

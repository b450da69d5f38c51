package proc

import (
	"os"
	"time"
	"unsafe"

	"golang.org/x/sys/unix"
)

// ContinueOnInput asks the kernel to send SIGCONT to this process when socket receives data or its peer closes it.
func ContinueOnInput(socket *os.File) { continueOnIO(socket.Fd(), os.Getpid()) }

// ContinueOnExit asks the kernel to send SIGCONT to pid when this process exits, even if it dies of SIGKILL.
// Calling cancel withdraws the request.
func ContinueOnExit(pid int) (cancel func()) {
	var pipe [2]int
	if unix.Pipe2(pipe[:], unix.O_CLOEXEC) != nil {
		return func() {}
	}
	for _, end := range pipe { // whichever end is closed first, the other sends the signal
		continueOnIO(uintptr(end), pid)
	}
	return func() {
		for _, end := range pipe {
			_, _ = unix.FcntlInt(uintptr(end), unix.F_SETFL, 0)
		}
		_, _ = unix.Close(pipe[0]), unix.Close(pipe[1])
	}
}

func continueOnIO(fd uintptr, pid int) {
	if _, err := unix.FcntlInt(fd, unix.F_SETSIG, int(unix.SIGCONT)); err == nil {
		_, _ = unix.FcntlInt(fd, unix.F_SETOWN, pid)
		_, _ = unix.FcntlInt(fd, unix.F_SETFL, unix.O_ASYNC)
	}
}

// ContinueAfter asks the kernel to send SIGCONT to this process after d, in case it has been stopped by then.
func ContinueAfter(d time.Duration) {
	event := struct { // a struct sigevent, in which a notify of 0 is SIGEV_SIGNAL
		_              uintptr
		signal, notify int32
		_              [56]byte
	}{signal: int32(unix.SIGCONT), notify: 0}
	var timer int32
	_, _, errno := unix.Syscall(unix.SYS_TIMER_CREATE, unix.CLOCK_MONOTONIC, uintptr(unsafe.Pointer(&event)), uintptr(unsafe.Pointer(&timer)))
	if errno == 0 {
		when := unix.ItimerSpec{Value: unix.NsecToTimespec(d.Nanoseconds())}
		_, _, _ = unix.Syscall6(unix.SYS_TIMER_SETTIME, uintptr(timer), 0, uintptr(unsafe.Pointer(&when)), 0, 0, 0)
	}
}

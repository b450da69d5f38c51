package proc

import (
	"bytes"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"strconv"
	"strings"
	"sync"
	"syscall"

	"golang.org/x/sys/unix"
)

var bootID = sync.OnceValue(func() string {
	id, _ := os.ReadFile("/proc/sys/kernel/random/boot_id")
	// A restarted container has the same boot id but reuses pids, so include the pid namespace.
	namespace, _ := os.Readlink("/proc/self/ns/pid")
	return strings.TrimSpace(string(id)) + " " + namespace
})

// Boot returns an identifier that changes each time the system boots or the container restarts.
func Boot() string { return bootID() }

// handle holds a pidfd, which Go's poller can wait on without blocking a thread.
type handle struct{ pidfd *os.File }

func open(pid int) (*Process, error) {
	fd, err := unix.PidfdOpen(pid, 0)
	switch {
	case errors.Is(err, unix.ESRCH), errors.Is(err, unix.EINVAL), errors.Is(err, unix.ENOENT): // the last two mean that pid is a thread id
		return nil, ErrGone
	case errors.Is(err, unix.ENOSYS):
		return nil, errors.New("this kernel has no pidfd_open; offstage needs Linux 5.3 or later")
	case err != nil:
		return nil, os.NewSyscallError("pidfd_open", err)
	}
	_ = unix.SetNonblock(fd, true)
	h := handle{os.NewFile(uintptr(fd), "pidfd")}
	s, err := readStat(pid)
	if h.exited() { // the stat may describe another process that has reused the pid
		err = ErrGone
	}
	if err != nil {
		_ = h.close()
		return nil, err
	}
	return &Process{id: ID{Boot: bootID(), PID: pid, Start: s.start}, handle: h}, nil
}

func readable(fd uintptr) bool {
	for {
		n, err := unix.Poll([]unix.PollFd{{Fd: int32(fd), Events: unix.POLLIN}}, 0)
		if !errors.Is(err, unix.EINTR) {
			return n > 0
		}
	}
}

func (h handle) wait() error {
	raw, err := h.pidfd.SyscallConn()
	if err != nil {
		return err
	}
	return raw.Read(readable)
}

func (h handle) use(f func(fd uintptr)) error {
	raw, err := h.pidfd.SyscallConn()
	if err != nil {
		return err
	}
	return raw.Control(f)
}

func (h handle) exited() (exited bool) {
	_ = h.use(func(fd uintptr) { exited = readable(fd) })
	return exited
}

func (h handle) close() error { return h.pidfd.Close() }

// Signal sends sig to the process. It never signals another process that has reused the pid.
func (p *Process) Signal(sig syscall.Signal) (err error) {
	closed := p.handle.use(func(fd uintptr) { err = unix.PidfdSendSignal(int(fd), sig, nil, 0) })
	return errors.Join(closed, err)
}

// Args returns a process's command line, or nil if it cannot be read.
func Args(pid int) []string {
	line, err := os.ReadFile(fmt.Sprintf("/proc/%d/cmdline", pid))
	if err != nil {
		return nil
	}
	return strings.Split(strings.TrimSuffix(string(line), "\x00"), "\x00")
}

// Birth returns a process's ID.Start, even if it has ended and has not been reaped yet.
func Birth(pid int) uint64 {
	s, _ := readStat(pid)
	return s.start
}

type stat struct {
	parent, group, session int
	start                  uint64
}

func readStat(pid int) (stat, error) {
	// Raw system calls cost half as much as os.ReadFile, and ending a tree reads this file for every process.
	var buffer [1024]byte
	var n int
	fd, err := unix.Open("/proc/"+strconv.Itoa(pid)+"/stat", unix.O_RDONLY|unix.O_CLOEXEC, 0)
	if err == nil {
		n, err = unix.Read(fd, buffer[:])
		_ = unix.Close(fd)
	}
	if errors.Is(err, fs.ErrNotExist) || errors.Is(err, unix.ESRCH) || errors.Is(err, fs.ErrPermission) {
		return stat{}, ErrGone
	} else if err != nil {
		return stat{}, fmt.Errorf("cannot read /proc/%d/stat: %w", pid, err)
	}
	// The process name comes before these fields, and may contain any character, including parentheses and spaces.
	fields := strings.SplitN(strings.TrimSpace(string(buffer[bytes.LastIndexByte(buffer[:n], ')')+1:n])), " ", 21)
	if len(fields) < 20 {
		return stat{}, ErrGone
	}
	var s stat
	s.parent, _ = strconv.Atoi(fields[1])
	s.group, _ = strconv.Atoi(fields[2])
	s.session, _ = strconv.Atoi(fields[3])
	s.start, _ = strconv.ParseUint(fields[19], 10, 64)
	return s, nil
}

func parent(pid int) int {
	s, _ := readStat(pid)
	return s.parent
}

package proc

import (
	"encoding/binary"
	"errors"
	"os"
	"slices"
	"strings"
	"sync"
	"syscall"
	"time"

	"golang.org/x/sys/unix"
)

const zombie = 5 // SZOMB

// Boot returns an identifier that changes each time the system boots.
func Boot() string {
	id, _ := unix.Sysctl("kern.bootsessionuuid")
	return id
}

// identify returns a process's ID. It leaves ID.Boot empty, because Start is a wall-clock time and so cannot
// match a process from another boot.
func identify(info *unix.KinfoProc) ID {
	return ID{PID: int(info.Proc.P_pid), Start: uint64(info.Proc.P_starttime.Nano())}
}

func lookUp(pid int) *unix.KinfoProc {
	info, err := unix.SysctlKinfoProc("kern.proc.pid", pid)
	if err != nil || int(info.Proc.P_pid) != pid {
		return nil
	}
	return info
}

// handle is a subscription to a process's exit, which the kqueue reports.
type handle struct{ *watched }

type watched struct {
	id            ID
	ended, closed chan struct{}
	once          sync.Once
}

// exits holds, by pid, the handles that are waiting on this process's single kqueue.
var exits struct {
	sync.Mutex
	watchers map[int][]*watched
}

var exitQueue = sync.OnceValues(func() (int, error) {
	queue, err := unix.Kqueue() // children do not inherit a kqueue
	if err == nil {
		exits.watchers = map[int][]*watched{}
		go announceExits(queue)
	}
	return queue, os.NewSyscallError("kqueue", err)
})

func announceExits(queue int) {
	events := make([]unix.Kevent_t, 16)
	for {
		n, _ := unix.Kevent(queue, nil, events, nil)
		exits.Lock()
		for _, event := range events[:max(n, 0)] {
			for _, w := range exits.watchers[int(event.Ident)] {
				close(w.ended)
			}
			delete(exits.watchers, int(event.Ident))
		}
		exits.Unlock()
	}
}

func open(pid int) (*Process, error) {
	queue, err := exitQueue()
	if err != nil {
		return nil, err
	}
	info := lookUp(pid)
	if info == nil {
		return nil, ErrGone
	}
	h := handle{&watched{id: identify(info), ended: make(chan struct{}), closed: make(chan struct{})}}
	exits.Lock()
	exits.watchers[pid] = append(exits.watchers[pid], h.watched)
	exits.Unlock()
	change := unix.Kevent_t{Ident: uint64(pid), Filter: unix.EVFILT_PROC, Flags: unix.EV_ADD | unix.EV_ONESHOT, Fflags: unix.NOTE_EXIT}
	_, err = unix.Kevent(queue, []unix.Kevent_t{change}, nil, nil)
	if errors.Is(err, unix.ESRCH) || h.exited() { // the kqueue may be watching another process that has reused the pid
		err = ErrGone
	}
	if err != nil {
		_ = h.close()
		return nil, err
	}
	return &Process{id: h.id, handle: h}, nil
}

func (w *watched) wait() error {
	select {
	case <-w.ended:
		return nil
	case <-w.closed:
		return os.ErrClosed
	}
}

// exited reports whether the process has ended. It also asks the kernel directly, because the kqueue's event may
// not have been delivered yet.
func (w *watched) exited() bool {
	select {
	case <-w.ended:
		return true
	default:
		info := lookUp(w.id.PID)
		return info == nil || info.Proc.P_stat == zombie || identify(info) != w.id
	}
}

func (w *watched) close() error {
	w.once.Do(func() { close(w.closed) })
	exits.Lock()
	defer exits.Unlock()
	pid := w.id.PID
	if exits.watchers[pid] = slices.DeleteFunc(exits.watchers[pid], func(other *watched) bool { return other == w }); len(exits.watchers[pid]) == 0 {
		delete(exits.watchers, pid)
	}
	return nil
}

// Signal signals the process, unless it has ended.
func (p *Process) Signal(sig syscall.Signal) error {
	if p.Exited() {
		return ErrGone
	}
	return syscall.Kill(p.id.PID, sig)
}

// Args returns a process's command line, or nil if it cannot be read.
func Args(pid int) []string {
	args, _ := startedWith(pid)
	return args
}

// startedWith returns the arguments and environment that a process was started with. The kern.procargs2 sysctl
// holds an argument count, the program's path, padding, the arguments and then the environment.
func startedWith(pid int) (args, env []string) {
	raw, err := unix.SysctlRaw("kern.procargs2", pid)
	if err != nil || len(raw) < 4 {
		return nil, nil
	}
	_, rest, _ := strings.Cut(string(raw[4:]), "\x00")
	words := strings.Split(strings.TrimLeft(rest, "\x00"), "\x00")
	count := min(int(binary.NativeEndian.Uint32(raw)), len(words))
	return words[:count], words[count:]
}

// Birth returns a process's ID.Start, even if it has ended and has not been reaped yet.
func Birth(pid int) uint64 {
	if info := lookUp(pid); info != nil {
		return identify(info).Start
	}
	return 0
}

func parent(pid int) int {
	if info := lookUp(pid); info != nil {
		return int(info.Eproc.Ppid)
	}
	return 0
}

// ContinueOnInput does nothing, since macOS cannot choose the signal that input sends.
func ContinueOnInput(*os.File) {}

// ContinueAfter does nothing, since macOS has no timer that sends SIGCONT.
func ContinueAfter(time.Duration) {}

// ContinueOnExit does nothing, for the same reason as ContinueOnInput.
func ContinueOnExit(int) (cancel func()) { return func() {} }

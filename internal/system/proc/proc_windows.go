package proc

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"sync"
	"syscall"
	"unsafe"

	"golang.org/x/sys/windows"

	"github.com/offstage-dev/offstage/internal/system/win32"
)

// systemPID is the pid of the kernel's System process. An elevated caller could open it, but it never ends.
const systemPID = 4

// Boot returns an identifier that changes each time the system boots.
func Boot() string {
	var clock struct { // SYSTEM_TIMEOFDAY_INFORMATION
		boot, _, _, _ int64
		adjusted, _   int64 // how far changes to the clock have shifted boot
	}
	_ = windows.NtQuerySystemInformation(windows.SystemTimeOfDayInformation, unsafe.Pointer(&clock), uint32(unsafe.Sizeof(clock)), nil)
	return fmt.Sprint(clock.boot - clock.adjusted)
}

type handle struct{ *watched }

// watched is a process handle, together with an event that interrupts waits on the process when it is closed.
type watched struct {
	process, closing windows.Handle
	once             sync.Once
	inUse            sync.RWMutex // held for reading while the handles are in use
	closed           bool
}

// open opens a running process. It leaves ID.Boot empty, because Start is a wall-clock time and so cannot match
// a process from another boot.
func open(pid int) (*Process, error) {
	if pid <= systemPID || pid != int(uint32(pid)) {
		return nil, ErrGone
	}
	process, err := windows.OpenProcess(windows.SYNCHRONIZE|windows.PROCESS_QUERY_LIMITED_INFORMATION, false, uint32(pid))
	if errors.Is(err, windows.ERROR_INVALID_PARAMETER) || errors.Is(err, windows.ERROR_ACCESS_DENIED) {
		return nil, ErrGone
	} else if err != nil {
		return nil, os.NewSyscallError("OpenProcess", err)
	}
	h := handle{&watched{process: process}}
	var created, unused windows.Filetime
	if h.closing, err = windows.CreateEvent(nil, 1, 0, nil); err == nil {
		err = windows.GetProcessTimes(process, &created, &unused, &unused, &unused)
	}
	// OpenProcess succeeds for an exited process as long as anyone has a handle on it. It also ignores the low
	// two bits of the pid, so check that it opened the process that was asked for.
	if own, _ := windows.GetProcessId(process); h.exited() || int(own) != pid {
		err = ErrGone
	}
	if err != nil {
		_ = h.close()
		return nil, err
	}
	return &Process{id: ID{PID: pid, Start: uint64(created.Nanoseconds())}, handle: h}, nil
}

func (w *watched) use(f func() error) error {
	w.inUse.RLock()
	defer w.inUse.RUnlock()
	if w.closed {
		return os.ErrClosed
	}
	return f()
}

func (w *watched) await(milliseconds uint32) error {
	return w.use(func() error {
		switch which, err := windows.WaitForMultipleObjects([]windows.Handle{w.process, w.closing}, false, milliseconds); which {
		case 0:
			return nil
		case 1:
			return os.ErrClosed
		case uint32(windows.WAIT_TIMEOUT):
			return os.ErrDeadlineExceeded
		default:
			return err
		}
	})
}

func (w *watched) wait() error { return w.await(windows.INFINITE) }

func (w *watched) exited() bool { return w.await(0) == nil }

func (w *watched) close() error {
	w.once.Do(func() {
		_ = windows.SetEvent(w.closing)
		w.inUse.Lock()
		defer w.inUse.Unlock()
		w.closed = true
		_ = windows.Close(w.closing)
		_ = windows.Close(w.process)
	})
	return nil
}

// Name returns the file name of the process's program, or "" if it cannot be read.
func (p *Process) Name() string {
	path := make([]uint16, windows.MAX_LONG_PATH)
	size := uint32(len(path))
	if p.handle.use(func() error { return windows.QueryFullProcessImageName(p.handle.process, 0, &path[0], &size) }) != nil {
		return ""
	}
	return filepath.Base(windows.UTF16ToString(path))
}

// Kill terminates the process. It never kills another process that has reused the pid.
func (p *Process) Kill() error {
	return p.handle.use(func() error { // while our handle is open, the pid is not reused
		process, err := windows.OpenProcess(windows.PROCESS_TERMINATE, false, uint32(p.id.PID))
		if err != nil {
			return err
		}
		defer windows.Close(process)
		return windows.TerminateProcess(process, statusKilled)
	})
}

// parent returns the pid of a process's parent, or 0. Windows keeps reporting a parent's pid after the parent
// has ended and the pid has been reused, so a parent that started after its child is rejected.
func parent(pid int) int {
	child, err := Open(pid)
	if err != nil {
		return 0
	}
	defer child.Close()
	// This is PROCESS_BASIC_INFORMATION. It is declared as integers because it holds a pointer into the other
	// process, which the garbage collector must not see.
	var info [6]uintptr
	err = windows.NtQueryInformationProcess(child.handle.process, windows.ProcessBasicInformation, unsafe.Pointer(&info), uint32(unsafe.Sizeof(info)), nil)
	if err != nil {
		return 0
	}
	parentProcess, err := Open(int(info[5]))
	if err != nil {
		return 0
	}
	defer parentProcess.Close()
	if parentProcess.id.Start > child.id.Start {
		return 0
	}
	return parentProcess.id.PID
}

// startDetached starts cmd outside the caller's job, or inside it if the job forbids breaking away. Go already
// limits the inherited handles to those that cmd names.
func startDetached(cmd *exec.Cmd) error {
	var sys syscall.SysProcAttr
	if cmd.SysProcAttr != nil {
		sys = *cmd.SysProcAttr
	}
	cmd.SysProcAttr = &sys
	sys.CreationFlags |= windows.DETACHED_PROCESS | windows.CREATE_BREAKAWAY_FROM_JOB
	if err := cmd.Start(); !errors.Is(err, windows.ERROR_ACCESS_DENIED) {
		return err
	}
	sys.CreationFlags &^= windows.CREATE_BREAKAWAY_FROM_JOB
	// An exec.Cmd can be started only once, so make a new one.
	*cmd = exec.Cmd{Path: cmd.Path, Args: cmd.Args, Env: cmd.Env, Dir: cmd.Dir, Stdin: cmd.Stdin, Stdout: cmd.Stdout, Stderr: cmd.Stderr, SysProcAttr: &sys}
	return cmd.Start()
}

func startDaemon(cmd *exec.Cmd, stderr *os.File) (*os.Process, error) {
	devNull, err := os.OpenFile(os.DevNull, os.O_RDWR, 0)
	if err != nil {
		return nil, err
	}
	defer devNull.Close()
	c := Command{Path: cmd.Path, Args: cmd.Args, Env: cmd.Environ(), Files: []*os.File{devNull, devNull, stderr}, Desktop: win32.DefaultDesktop()}
	started, err := create(c, 0, windows.DETACHED_PROCESS|windows.CREATE_BREAKAWAY_FROM_JOB)
	if errors.Is(err, windows.ERROR_ACCESS_DENIED) {
		started, err = create(c, 0, windows.DETACHED_PROCESS)
	}
	if err != nil {
		return nil, &os.PathError{Op: "start", Path: c.Path, Err: err}
	}
	_ = windows.Close(started.Thread)
	defer windows.Close(started.Process) // the pid cannot be reused while this handle is open
	return os.FindProcess(int(started.ProcessId))
}

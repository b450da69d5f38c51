package proc

import (
	"errors"
	"os"
	"slices"
	"time"
	"unsafe"

	"golang.org/x/sys/windows"
)

// statusKilled is the exit status given to processes that we kill. It is what a Unix shell reports for SIGKILL.
const statusKilled = 137

// Tree is the set of children started through it, and all of their descendants. It is a job object that no
// process can break away from, and whose processes are killed when this process exits.
type Tree struct{ job windows.Handle }

// NewTree makes an empty tree.
func NewTree() (*Tree, error) {
	job, err := windows.CreateJobObject(nil, nil)
	if err != nil {
		return nil, os.NewSyscallError("CreateJobObject", err)
	}
	t := &Tree{job}
	return t, t.limit(windows.JOB_OBJECT_LIMIT_KILL_ON_JOB_CLOSE)
}

// Close closes the job's handle. That kills the remaining processes, unless Untether has been called.
func (t *Tree) Close() error { return windows.Close(t.job) }

// Untether lets the tree's processes keep running after this process exits.
func (t *Tree) Untether() error { return t.limit(0) }

func (t *Tree) limit(flags uint32) error {
	var limits windows.JOBOBJECT_EXTENDED_LIMIT_INFORMATION
	limits.BasicLimitInformation.LimitFlags = flags
	if ok, _, err := setJobInformation.Call(uintptr(t.job), windows.JobObjectExtendedLimitInformation,
		uintptr(unsafe.Pointer(&limits)), unsafe.Sizeof(limits)); ok == 0 {
		return os.NewSyscallError("SetInformationJobObject", err)
	}
	return nil
}

// These functions are called directly because the wrappers in x/sys take their buffers as uintptr, which becomes
// invalid if the goroutine's stack moves.
var (
	kernel32            = windows.NewLazySystemDLL("kernel32.dll")
	setJobInformation   = kernel32.NewProc("SetInformationJobObject")
	queryJobInformation = kernel32.NewProc("QueryInformationJobObject")
)

// Start starts a child.
func (t *Tree) Start(c Command) (*Child, error) {
	started, err := create(c, t.job, 0)
	if err != nil {
		return nil, &os.PathError{Op: "start", Path: c.Path, Err: err}
	}
	_ = windows.Close(started.Thread)
	child := &Child{PID: int(started.ProcessId), done: make(chan struct{})}
	go func() {
		defer close(child.done)
		defer windows.Close(started.Process)
		var status uint32
		_, _ = windows.WaitForSingleObject(started.Process, windows.INFINITE)
		_ = windows.GetExitCodeProcess(started.Process, &status)
		child.status = int(status)
	}()
	return child, nil
}

func (t *Tree) pids() []uintptr {
	const header = 8 / unsafe.Sizeof(uintptr(0)) // JOBOBJECT_BASIC_PROCESS_ID_LIST begins with two counts
	for capacity := 256; ; capacity *= 4 {
		list := make([]uintptr, capacity)
		ok, _, err := queryJobInformation.Call(uintptr(t.job), windows.JobObjectBasicProcessIdList,
			uintptr(unsafe.Pointer(&list[0])), uintptr(capacity)*unsafe.Sizeof(list[0]), 0)
		if ok != 0 || !errors.Is(err, windows.ERROR_MORE_DATA) {
			return list[header:][:(*[2]uint32)(unsafe.Pointer(&list[0]))[1]]
		}
	}
}

// members opens the tree's remaining processes, and reports whether exempt excluded any.
func (t *Tree) members(exempt Exempt) (left []*Process, exempted bool) {
	var opened []*Process
	for _, pid := range t.pids() {
		if p, err := Open(int(pid)); err == nil {
			opened = append(opened, p)
		}
	}
	if len(opened) == 0 {
		return nil, false
	}
	pids := t.pids() // list again: a pid may have been reused before it was opened, but cannot be now
	inside := func(pid int) bool { return slices.Contains(pids, uintptr(pid)) }
	picked := func(pid int) bool { return inside(pid) && exempt(pid) }
	for _, p := range opened {
		switch pid := p.id.PID; {
		case exempt != nil && (picked(pid) || slices.ContainsFunc(Ancestors(pid), picked)):
			exempted = true
			_ = p.Close()
		case inside(pid):
			left = append(left, p)
		default:
			_ = p.Close()
		}
	}
	return left, exempted
}

// AwaitEmpty blocks until the tree has no processes left.
func (t *Tree) AwaitEmpty(exempt Exempt) {
	// One listing can miss a process that starts a child and exits, so stop only after two empty listings.
	for empty := 0; empty < 2; empty++ {
		left, _ := t.members(exempt)
		for _, p := range left {
			_ = p.Wait()
			_ = p.Close()
			empty = -1
		}
	}
}

// End kills the tree's remaining processes, and returns when they have exited. There is no grace period, because
// Windows has no way to ask an arbitrary program to exit.
func (t *Tree) End(_ time.Duration, exempt Exempt) {
	for {
		left, exempted := t.members(exempt)
		if !exempted {
			_ = windows.TerminateJobObject(t.job, statusKilled)
		}
		if len(left) == 0 {
			if exempted {
				_ = t.Untether()
			}
			return
		}
		for _, p := range left {
			_ = p.Kill()
		}
		for _, p := range left {
			_ = p.Wait()
			_ = p.Close()
		}
	}
}

// Kill is the same as End.
func (t *Tree) Kill(exempt Exempt, _ ...*Child) { t.End(0, exempt) }

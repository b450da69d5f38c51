package proc

import (
	"errors"
	"os"
	"slices"
	"time"
	"unsafe"

	"golang.org/x/sys/windows"
)

// statusKilled is the exit status of what we kill, as a Unix shell would give it.
const statusKilled = 137

// Tree is the children started through it, and all that those start in turn: a
// job that nothing can break away from, and that ends when this process does.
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

// Close gives up the job, and so kills what is left of a tree that is still tethered.
func (t *Tree) Close() error { return windows.Close(t.job) }

// Untether lets the tree run on if this process ends first.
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

// The wrappers in x/sys take these calls' buffers as integers, which do not keep a stack from moving.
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
	for room := 256; ; room *= 4 {
		list := make([]uintptr, room)
		ok, _, err := queryJobInformation.Call(uintptr(t.job), windows.JobObjectBasicProcessIdList,
			uintptr(unsafe.Pointer(&list[0])), uintptr(room)*unsafe.Sizeof(list[0]), 0)
		if ok != 0 || !errors.Is(err, windows.ERROR_MORE_DATA) {
			return list[header:][:(*[2]uint32)(unsafe.Pointer(&list[0]))[1]]
		}
	}
}

// members opens what is left of the tree, and says whether anything was left out as spared.
func (t *Tree) members(spare Spare) (left []*Process, spared bool) {
	var opened []*Process
	for _, pid := range t.pids() {
		if p, err := Open(int(pid)); err == nil {
			opened = append(opened, p)
		}
	}
	if len(opened) == 0 {
		return nil, false
	}
	pids := t.pids() // a pid may have changed hands before it was opened, and cannot now
	inside := func(pid int) bool { return slices.Contains(pids, uintptr(pid)) }
	picked := func(pid int) bool { return inside(pid) && spare(pid) }
	for _, p := range opened {
		switch pid := p.id.PID; {
		case spare != nil && (picked(pid) || slices.ContainsFunc(Ancestors(pid), picked)):
			spared = true
			_ = p.Close()
		case inside(pid):
			left = append(left, p)
		default:
			_ = p.Close()
		}
	}
	return left, spared
}

// AwaitEmpty blocks until nothing is left of the tree.
func (t *Tree) AwaitEmpty(spare Spare) {
	// One that hands over to a child as we look can slip through one look.
	for empty := 0; empty < 2; empty++ {
		left, _ := t.members(spare)
		for _, p := range left {
			_ = p.Wait()
			_ = p.Close()
			empty = -1
		}
	}
}

// End kills what is left of the tree, and returns when it has gone. There is no
// grace, as Windows has no way to ask an arbitrary program to end.
func (t *Tree) End(_ time.Duration, spare Spare) {
	for {
		left, spared := t.members(spare)
		if !spared {
			_ = windows.TerminateJobObject(t.job, statusKilled)
		}
		if len(left) == 0 {
			if spared {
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

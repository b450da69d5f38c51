package proc

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync"
	"syscall"

	"golang.org/x/sys/unix"
)

// reaping is held while a child is reaped, and while the children are listed. So a child that exits during a listing
// is still there as a zombie, and its pid cannot be reused.
var reaping sync.Mutex

// waitAny blocks until a child has exited, stopped or continued. It reaps a child that has exited.
func waitAny(status *syscall.WaitStatus) (pid int, err error) {
	for pid == 0 && err == nil {
		var info unix.Siginfo
		if err = unix.Waitid(unix.P_ALL, 0, &info, unix.WEXITED|unix.WSTOPPED|unix.WCONTINUED|unix.WNOWAIT, nil); err == nil {
			reaping.Lock()
			pid, err = syscall.Wait4(-1, status, syscall.WUNTRACED|syscall.WCONTINUED|syscall.WNOHANG, nil)
			reaping.Unlock()
		}
	}
	return pid, err
}

// hasChildren reports whether this process has any child, running or not yet reaped.
func hasChildren() bool {
	var info unix.Siginfo
	return !errors.Is(unix.Waitid(unix.P_ALL, 0, &info, unix.WEXITED|unix.WNOHANG|unix.WNOWAIT, nil), unix.ECHILD)
}

// Children lists a process's children, at a cost that does not depend on how many other processes there are.
// The list is not complete if the kernel lacks CONFIG_PROC_CHILDREN, or if one of the process's threads exited
// meanwhile and so passed its children to another.
func Children(pid int) (children []int, complete bool) {
	tasks := fmt.Sprintf("/proc/%d/task", pid)
	threads, err := os.ReadDir(tasks)
	complete = err == nil
	for _, thread := range threads {
		list, err := os.ReadFile(filepath.Join(tasks, thread.Name(), "children"))
		complete = complete && err == nil
		for field := range strings.FieldsSeq(string(list)) {
			if child, err := strconv.Atoi(field); err == nil {
				children = append(children, child)
			}
		}
	}
	return children, complete && !slices.ContainsFunc(threads, func(thread os.DirEntry) bool {
		return unix.Access(filepath.Join(tasks, thread.Name()), unix.F_OK) != nil
	})
}

// visitChildren calls visit for each child of this process that is not exempt, and reports whether it could list them.
func visitChildren(exempt Exempt, visit func(pid int)) (listed bool) {
	if !hasChildren() {
		return true
	}
	if CheckProcfs() != nil {
		return false
	}
	reaping.Lock()
	defer reaping.Unlock()
	children, complete := Children(os.Getpid())
	for _, pid := range children {
		if exempt == nil || !exempt(pid) {
			visit(pid)
		}
	}
	return complete
}

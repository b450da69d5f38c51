package control

import (
	"fmt"
	"os"
	"strconv"
	"strings"

	"github.com/offstage-dev/offstage/internal/system/proc"
)

func allProcesses() (pids []int) {
	entries, _ := os.ReadDir("/proc")
	for _, entry := range entries {
		if pid, err := strconv.Atoi(entry.Name()); err == nil {
			pids = append(pids, pid)
		}
	}
	return pids
}

// withChildren returns a process and its children. A kernel without CONFIG_PROC_CHILDREN lists no children,
// and there a frozen child is found only by a timeout.
func withChildren(pid int) []int {
	children, _ := proc.Children(pid)
	return append([]int{pid}, children...)
}

// stopped returns a process's name, and reports whether a signal has stopped it. Tracing stops do not count,
// because strace causes them constantly.
func stopped(pid int) (name string, is bool) {
	data, _ := os.ReadFile(fmt.Sprintf("/proc/%d/stat", pid))
	stat := string(data)
	begin, end := strings.IndexByte(stat, '('), strings.LastIndexByte(stat, ')')
	if begin < 0 || end < begin {
		return "", false
	}
	return stat[begin+1 : end], strings.HasPrefix(stat[end:], ") T")
}

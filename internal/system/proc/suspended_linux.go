package proc

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
)

// Suspended reports whether a signal, a debugger or a cgroup's freezer has stopped a process.
func Suspended(pid int) bool {
	read := func(path ...string) string {
		content, _ := os.ReadFile(filepath.Join(path...))
		return string(content)
	}
	dir := fmt.Sprint("/proc/", pid)
	if status := read(dir, "status"); strings.Contains(status, "\nState:\tT") || strings.Contains(status, "\nState:\tt") {
		return true
	}
	for line := range strings.Lines(read(dir, "cgroup")) {
		_, rest, _ := strings.Cut(strings.TrimSpace(line), ":")
		switch controller, group, _ := strings.Cut(rest, ":"); {
		case controller == "" && strings.Contains(read("/sys/fs/cgroup", group, "cgroup.events"), "frozen 1"),
			controller == "freezer" && strings.HasPrefix(read("/sys/fs/cgroup/freezer", group, "freezer.state"), "FROZEN"):
			return true
		}
	}
	return false
}

package proc

import (
	"errors"
	"fmt"
	"os"
	"slices"
	"strconv"
	"strings"

	"golang.org/x/sys/unix"
)

// TranslatePID converts a pid in the pid namespace of the process viewer to a pid in our namespace. A viewer of
// 0 stands for a process that is not visible to us, and gives ErrHidden. The error is ErrGone if there is no
// such process.
func TranslatePID(viewer, pid int) (int, error) {
	if viewer == 0 {
		return 0, ErrHidden
	}
	if sameNamespace(viewer, "pid") {
		return pid, nil
	}
	names := namespacePIDs(viewer)
	switch len(names) {
	case 0:
		return 0, ErrGone
	case 1:
		return pid, nil
	}
	level := len(names) - 1
	namespace, err := pidNamespace(viewer, 0)
	if err != nil {
		return 0, fmt.Errorf("cannot read the caller's pid namespace: %w", err)
	}
	table, err := readTable()
	if err != nil {
		return 0, err
	}
	for _, entry := range slices.Backward(table) { // the process is usually among the newest
		candidate := entry.PID
		if names := namespacePIDs(candidate); len(names) > level && names[level] == strconv.Itoa(pid) {
			if its, err := pidNamespace(candidate, len(names)-1-level); err == nil && its == namespace {
				return candidate, nil
			}
		}
	}
	return 0, ErrGone
}

// namespacePIDs returns a process's pid in each namespace from ours down to its own.
func namespacePIDs(pid int) []string {
	status, err := os.ReadFile(fmt.Sprintf("/proc/%d/status", pid))
	_, rest, found := strings.Cut(string(status), "\nNSpid:")
	if err == nil && !found { // the kernel has no pid namespaces
		return []string{strconv.Itoa(pid)}
	}
	line, _, _ := strings.Cut(rest, "\n")
	return strings.Fields(line)
}

// pidNamespace returns the inode number of the pid namespace that is up levels above the process's own.
func pidNamespace(pid, up int) (uint64, error) {
	fd, err := unix.Open(fmt.Sprintf("/proc/%d/ns/pid", pid), unix.O_RDONLY|unix.O_CLOEXEC, 0)
	for ; err == nil && up > 0; up-- {
		child := fd
		fd, err = unix.IoctlRetInt(child, unix.NS_GET_PARENT)
		_ = unix.Close(child)
	}
	if err != nil {
		return 0, err
	}
	var info unix.Stat_t
	err = errors.Join(unix.Fstat(fd, &info), unix.Close(fd))
	return info.Ino, err
}

func namespaceOf(process, kind string) string {
	name, _ := os.Readlink("/proc/" + process + "/ns/" + kind)
	return name
}

func sameNamespace(pid int, kind string) bool {
	theirs := namespaceOf(strconv.Itoa(pid), kind)
	return theirs != "" && theirs == namespaceOf("self", kind)
}

// InOtherNetwork reports whether a process is known to be in another network namespace, and so has its own loopback.
func InOtherNetwork(pid int) bool {
	return namespaceOf(strconv.Itoa(pid), "net") != "" && !sameNamespace(pid, "net")
}

// CheckProcfs returns an error unless /proc belongs to this process's pid namespace. A Tree needs /proc to find
// its members.
func CheckProcfs() error {
	if self, _ := os.Readlink("/proc/self"); self != strconv.Itoa(os.Getpid()) {
		return errors.New("/proc is missing or belongs to another pid namespace, so the command's processes could not be found; " +
			"mount one in the sandbox, as unshare --mount-proc and bwrap --proc /proc do")
	}
	return nil
}

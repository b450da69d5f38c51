package proc

import (
	"os"
	"strconv"
	"syscall"
)

// Owned lists the pids of this user's processes.
func Owned() (pids []int) {
	dir, err := os.Open("/proc")
	if err != nil {
		return nil
	}
	defer dir.Close()
	if self, _ := os.Readlink("/proc/self"); self != strconv.Itoa(os.Getpid()) {
		return nil // this /proc belongs to another pid namespace, so its pids would name the wrong processes
	}
	names, _ := dir.Readdirnames(0)
	for _, name := range names {
		var info syscall.Stat_t
		if pid, err := strconv.Atoi(name); err == nil && syscall.Stat("/proc/"+name, &info) == nil && int(info.Uid) == os.Geteuid() {
			pids = append(pids, pid)
		}
	}
	return pids
}

// OpenFiles lists the paths of the files that a process has open.
func OpenFiles(pid int) (paths []string) {
	dir := "/proc/" + strconv.Itoa(pid) + "/fd/"
	entries, _ := os.ReadDir(dir)
	for _, entry := range entries {
		if path, err := os.Readlink(dir + entry.Name()); err == nil {
			paths = append(paths, path)
		}
	}
	return paths
}

package rig

import (
	"fmt"
	"os"
	"strconv"
	"strings"
)

// Alive says whether a process runs. A zombie does not, once its last thread has gone.
func Alive(pid int) bool {
	status := procFile(pid, "status")
	dead := strings.Contains(status, "\nState:\tZ") || strings.Contains(status, "\nState:\tX")
	return status != "" && (!dead || !strings.Contains(status, "\nThreads:\t1\n"))
}

// processes looks for the rig's folder in three places, as a program can clear or overwrite any one.
func (r *Rig) processes() map[int]string {
	found := map[int]string{}
	entries, _ := os.ReadDir("/proc")
	for _, entry := range entries {
		pid, err := strconv.Atoi(entry.Name())
		if err != nil || pid == os.Getpid() {
			continue
		}
		dir, _ := os.Readlink(fmt.Sprintf("/proc/%d/cwd", pid))
		command := strings.ReplaceAll(procFile(pid, "cmdline"), "\x00", " ")
		if strings.Contains(dir+" "+command+procFile(pid, "environ"), r.root+"/") {
			found[pid] = strings.TrimSpace(command)
		}
	}
	return found
}

func procFile(pid int, name string) string {
	content, _ := os.ReadFile(fmt.Sprintf("/proc/%d/%s", pid, name))
	return string(content)
}

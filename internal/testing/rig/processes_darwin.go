package rig

import (
	"os/exec"
	"strconv"
	"strings"
)

// Alive reports whether a process is running. A zombie does not count as running.
func Alive(pid int) bool {
	state, err := exec.Command("ps", "-o", "state=", "-p", strconv.Itoa(pid)).Output()
	return err == nil && !strings.Contains(string(state), "Z")
}

// processes returns the rig's processes, which it finds by looking for the rig's folder in each command line and
// environment.
func (r *Rig) processes() map[int]string {
	found := map[int]string{}
	table, _ := exec.Command("ps", "-xEww", "-o", "pid=,command=").Output()
	for line := range strings.Lines(string(table)) {
		number, command, _ := strings.Cut(strings.TrimSpace(line), " ")
		if pid, err := strconv.Atoi(number); err == nil && strings.Contains(command, r.root+"/") {
			found[pid] = command
		}
	}
	return found
}

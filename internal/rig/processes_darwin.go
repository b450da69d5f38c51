package rig

import (
	"os/exec"
	"strconv"
	"strings"
)

// Alive says whether a process runs. A zombie does not.
func Alive(pid int) bool {
	state, err := exec.Command("ps", "-o", "state=", "-p", strconv.Itoa(pid)).Output()
	return err == nil && !strings.Contains(string(state), "Z")
}

// processes looks for the rig's folder in each command line and environment.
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

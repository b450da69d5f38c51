package proc

import (
	"bytes"
	"fmt"
	"os"
)

// Activity sums up the threads of a process.
type Activity struct {
	Busy bool // a thread is running, stopped or waiting for the disk
	// ran and woke are its processor time, and the number of times that it has been given the processor.
	ran, woke int64
}

// ActivityOf returns what a process is doing, and reports whether the process can be seen.
func ActivityOf(pid int) (a Activity, visible bool) {
	threads, _ := os.ReadDir(fmt.Sprintf("/proc/%d/task", pid))
	for _, thread := range threads {
		dir := fmt.Sprintf("/proc/%d/task/%s/", pid, thread.Name())
		stat, _ := os.ReadFile(dir + "stat")
		// The state follows the program's name, which is in parentheses and may contain any character.
		if state := bytes.TrimSpace(stat[bytes.LastIndexByte(stat, ')')+1:]); len(state) > 0 && state[0] != 'Z' {
			visible, a.Busy = true, a.Busy || state[0] != 'S'
		}
		var ran, waited, woke int64
		counts, _ := os.ReadFile(dir + "schedstat")
		_, _ = fmt.Sscan(string(counts), &ran, &waited, &woke) // without these counts, the states alone decide
		a.ran, a.woke = a.ran+ran, a.woke+woke
	}
	return a, visible
}

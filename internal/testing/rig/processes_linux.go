package rig

import (
	"fmt"
	"os"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"testing"
)

// Alive reports whether a process is running. A zombie counts as running until its last thread has exited.
func Alive(pid int) bool {
	status := procFile(pid, "status")
	dead := strings.Contains(status, "\nState:\tZ") || strings.Contains(status, "\nState:\tX")
	return status != "" && (!dead || !strings.Contains(status, "\nThreads:\t1\n"))
}

// Freeze sends each process SIGSTOP, and waits until all of its threads have stopped. The signal reaches one thread
// first, and the others can go on answering requests until that thread has been scheduled.
func Freeze(t testing.TB, pids ...int) {
	t.Helper()
	for _, pid := range pids {
		Check(t, syscall.Kill(pid, syscall.SIGSTOP))
		Await(t, fmt.Sprintf("process %d to stop", pid), func() bool {
			_ = syscall.Kill(pid, syscall.SIGSTOP) // again, in case something has resumed it
			return !slices.ContainsFunc(threadStatuses(pid), func(status string) bool {
				return !strings.Contains(status, "\nState:\tT") && !strings.Contains(status, "\nState:\tZ")
			})
		})
	}
}

// AwaitAsleep waits until each process has nothing to do: all of its threads sleep, and none has run since the last look.
func AwaitAsleep(t testing.TB, pids ...int) {
	t.Helper()
	for _, pid := range pids {
		var last []string
		Await(t, fmt.Sprintf("process %d to sleep", pid), func() bool {
			var switches []string
			for _, status := range threadStatuses(pid) {
				if !strings.Contains(status, "\nState:\tS") {
					return false
				}
				_, counts, _ := strings.Cut(status, "\nvoluntary_ctxt_switches:")
				switches = append(switches, counts)
			}
			same := slices.Equal(switches, last)
			last = switches
			return same
		})
	}
}

func threadStatuses(pid int) (statuses []string) {
	threads, _ := os.ReadDir(fmt.Sprintf("/proc/%d/task", pid))
	for _, thread := range threads {
		statuses = append(statuses, procFile(pid, "task/"+thread.Name()+"/status"))
	}
	return statuses
}

// processes returns the rig's processes. It looks for the rig's folder in each process's working directory, command
// line and environment, because a program can clear or overwrite any one of them.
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

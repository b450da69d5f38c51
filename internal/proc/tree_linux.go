package proc

import (
	"errors"
	"os"
	"slices"
	"strconv"
	"strings"
	"syscall"

	"golang.org/x/sys/unix"
)

// adoptOrphans says whether descendants that lose their parent become this
// process's children. Turn it off while starting a daemon that must get away.
func adoptOrphans(adopt bool) error {
	var on uintptr
	if adopt {
		on = 1
	}
	return os.NewSyscallError("prctl", unix.Prctl(unix.PR_SET_CHILD_SUBREAPER, on, 0, 0, 0))
}

const adoptsOrphans = true

func stopped(status syscall.WaitStatus) bool { return status.Stopped() }

func attributes(c Command, files []uintptr) *syscall.ProcAttr {
	sys := &syscall.SysProcAttr{Setpgid: c.OwnGroup}
	if c.Tethered {
		// It comes when the forking thread ends, which in Go only a locked thread does early.
		sys.Pdeathsig = syscall.SIGTERM
	}
	return &syscall.ProcAttr{Dir: c.Dir, Env: c.Env, Files: files, Sys: sys}
}

func marked(pid int) bool {
	env, _ := os.ReadFile("/proc/" + strconv.Itoa(pid) + "/environ")
	return slices.Contains(strings.Split(string(env), "\x00"), Mark())
}

// descendants takes those that stray, if given, picks out for our own children.
func descendants(stray func(ID) bool, spare Spare) (found []ID) {
	var info unix.Siginfo
	if stray == nil && errors.Is(unix.Waitid(unix.P_ALL, 0, &info, unix.WEXITED|unix.WNOHANG|unix.WNOWAIT, nil), unix.ECHILD) {
		return nil // the usual case, at the cost of one call
	}
	// A process that forks and exits as /proc is read can slip through one reading,
	// but its zombie, or its child, is then ours in the next.
	for range 2 {
		if found = scan(stray, spare); len(found) > 0 {
			break
		}
	}
	return found
}

func scan(stray func(ID) bool, spare Spare) []ID {
	entries, _ := os.ReadDir("/proc")
	children := map[int][]ID{}
	for _, entry := range entries {
		if pid, err := strconv.Atoi(entry.Name()); err == nil {
			if s, err := readStat(pid); err == nil {
				id := ID{Boot: bootID(), PID: pid, Start: s.start}
				if stray != nil && stray(id) {
					s.parent = os.Getpid()
				}
				children[s.parent] = append(children[s.parent], id)
			}
		}
	}
	return below(children, spare)
}

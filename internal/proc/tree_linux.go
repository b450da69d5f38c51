package proc

import (
	"errors"
	"os"
	"strconv"
	"syscall"

	"golang.org/x/sys/unix"
)

// adoptOrphans makes descendants that lose their parent into this process's children.
func adoptOrphans() error {
	return os.NewSyscallError("prctl", unix.Prctl(unix.PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0))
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

func descendants(spare Spare) (found []ID) {
	var info unix.Siginfo
	if errors.Is(unix.Waitid(unix.P_ALL, 0, &info, unix.WEXITED|unix.WNOHANG|unix.WNOWAIT, nil), unix.ECHILD) {
		return nil // the usual case, at the cost of one call
	}
	// A process that forks and exits as /proc is read can slip through one reading,
	// but its zombie, or its child, is then ours in the next.
	for range 2 {
		if found = scan(spare); len(found) > 0 {
			break
		}
	}
	return found
}

func scan(spare Spare) []ID {
	entries, _ := os.ReadDir("/proc")
	children := map[int][]ID{}
	for _, entry := range entries {
		if pid, err := strconv.Atoi(entry.Name()); err == nil {
			if s, err := readStat(pid); err == nil {
				children[s.parent] = append(children[s.parent], ID{Boot: bootID(), PID: pid, Start: s.start})
			}
		}
	}
	return below(children, spare)
}

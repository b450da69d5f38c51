package proc

import (
	"os"
	"slices"
	"syscall"

	"golang.org/x/sys/unix"
)

// adoptsOrphans is false because macOS gives every orphan to launchd. A tree knows its own by Mark instead.
const adoptsOrphans = false

// adoptOrphans cannot be had on macOS.
func adoptOrphans(bool) error { return nil }

func marked(pid int) bool {
	_, env := startedWith(pid)
	return slices.Contains(env, Mark())
}

func attributes(c Command, files []uintptr) *syscall.ProcAttr {
	return &syscall.ProcAttr{Dir: c.Dir, Env: append(slices.Clip(c.Env), Mark()), Files: files, Sys: &syscall.SysProcAttr{Setpgid: c.OwnGroup}}
}

// stopped reads the status itself, as Go's methods mistake SIGSTOP for going on, and going on for a stop.
func stopped(status syscall.WaitStatus) bool { return syscall.Signal(status>>8) != syscall.SIGCONT }

func descendants(stray func(ID) bool, spare Spare) []ID {
	all, _ := unix.SysctlKinfoProcSlice("kern.proc.uid", os.Geteuid())
	born, children := Birth(os.Getpid()), map[int][]ID{}
	for i := range all {
		id, above := identify(&all[i]), int(all[i].Eproc.Ppid)
		if all[i].Proc.P_stat == zombie || id.Start < born {
			continue
		}
		if above == 1 && (marked(id.PID) || stray != nil && stray(id)) {
			above = os.Getpid()
		}
		children[above] = append(children[above], id)
	}
	return below(children, spare)
}

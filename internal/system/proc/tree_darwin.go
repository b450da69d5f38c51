package proc

import (
	"os"
	"slices"
	"sync"
	"syscall"
	"time"

	"golang.org/x/sys/unix"
)

// adoptsOrphans is false because macOS reparents every orphan to launchd. A Tree uses Mark and lineage to
// recognize its members instead.
const adoptsOrphans = false

// adoptOrphans does nothing, because macOS has no subreapers.
func adoptOrphans(bool) error { return nil }

func hasVariable(pid int, variable string) bool {
	_, env := startedWith(pid)
	return slices.Contains(env, variable)
}

func attributes(c Command, files []uintptr) *syscall.ProcAttr {
	return &syscall.ProcAttr{Dir: c.Dir, Env: append(slices.Clip(c.Env), Mark()), Files: files, Sys: &syscall.SysProcAttr{Setpgid: c.OwnGroup}}
}

// stopped reports whether status describes a stop rather than a continue. It decodes the status itself, because
// on macOS the WaitStatus methods report SIGSTOP as a continue, and a continue as a stop.
func stopped(status syscall.WaitStatus) bool { return syscall.Signal(status>>8) != syscall.SIGCONT }

// followInterval is how often the process table is scanned, so that members are recorded before they are orphaned.
const followInterval = 250 * time.Millisecond

// family records the members of this process's tree that have been seen so far.
var family struct {
	sync.Mutex
	lineage
	following sync.Once
}

// follow records the tree's current members. The first call starts a goroutine that does so every followInterval.
func follow() {
	descendants(nil, nil)
	family.following.Do(func() {
		go func() {
			for range time.Tick(followInterval) {
				descendants(nil, nil)
			}
		}()
	})
}

func descendants(stray func(ID) bool, exempt Exempt) []ID {
	family.Lock()
	defer family.Unlock()
	table, err := readTable()
	if err != nil {
		return nil
	}
	family.owner, family.runner = os.Getpid(), os.Getppid()
	members := family.update(table, Birth(os.Getpid()), func(id ID) bool { return hasVariable(id.PID, Mark()) || stray != nil && stray(id) })
	children := map[int][]ID{}
	for _, e := range members {
		if e.parent == 1 {
			e.parent = os.Getpid()
		}
		children[e.parent] = append(children[e.parent], e.ID)
	}
	return below(children, exempt)
}

// readTable lists this user's running processes.
func readTable() (table []entry, err error) {
	all, err := unix.SysctlKinfoProcSlice("kern.proc.uid", os.Geteuid())
	for i := range all {
		if id := identify(&all[i]); all[i].Proc.P_stat != zombie {
			session, _ := unix.Getsid(id.PID)
			table = append(table, entry{ID: id, parent: int(all[i].Eproc.Ppid), group: int(all[i].Eproc.Pgid), session: session})
		}
	}
	return table, err
}

// waitAny blocks until a child has exited, stopped or continued. It reaps a child that has exited.
func waitAny(status *syscall.WaitStatus) (pid int, err error) {
	return syscall.Wait4(-1, status, syscall.WUNTRACED|syscall.WCONTINUED, nil)
}

// visitChildren returns false, because orphans do not become our children, so the children do not lead to the whole tree.
func visitChildren(Exempt, func(pid int)) (listed bool) { return false }

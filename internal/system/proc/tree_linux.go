package proc

import (
	"errors"
	"os"
	"slices"
	"strconv"
	"syscall"

	"golang.org/x/sys/unix"
)

// adoptOrphans sets whether this process is a subreaper, that is, whether orphaned descendants become its
// children. Turn it off while starting a daemon that must not become our child.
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
		// The signal is sent when the forking thread exits. In Go, only a locked thread exits before the process does.
		sys.Pdeathsig = syscall.SIGTERM
		if c.Disposable {
			sys.Pdeathsig = syscall.SIGKILL
		}
	}
	if c.Namespace {
		sys.Cloneflags = syscall.CLONE_NEWUSER
		sys.UidMappings = []syscall.SysProcIDMap{{ContainerID: c.User, HostID: os.Geteuid(), Size: 1}}
		sys.GidMappings = []syscall.SysProcIDMap{{ContainerID: c.User, HostID: os.Getegid(), Size: 1}}
	} else if c.User != 0 {
		sys.Credential = &syscall.Credential{Uid: uint32(c.User), Gid: uint32(c.User)}
	}
	return &syscall.ProcAttr{Dir: c.Dir, Env: c.Env, Files: files, Sys: sys}
}

func hasVariable(pid int, variable string) bool { return slices.Contains(environOf(pid), variable) }

// descendants returns this process's descendants, except those that exempt excludes. If stray is not nil, the
// processes that match it are treated as our children.
func descendants(stray func(ID) bool, exempt Exempt) (found []ID) {
	if stray == nil && !hasChildren() {
		return nil // there are no children, which is the usual case and needs no scan
	}
	// One scan of /proc can miss a process that forks and exits during the scan. The next scan then finds its
	// zombie or its child among our descendants.
	for range 2 {
		if found = scan(stray, exempt); len(found) > 0 {
			break
		}
	}
	return found
}

func scan(stray func(ID) bool, exempt Exempt) []ID {
	table, _ := readTable()
	children := map[int][]ID{}
	for _, e := range table {
		if stray != nil && stray(e.ID) {
			e.parent = os.Getpid()
		}
		children[e.parent] = append(children[e.parent], e.ID)
	}
	return below(children, exempt)
}

// readTable lists every process that it can. An error means that some may be missing.
func readTable() (table []entry, err error) {
	names, err := os.ReadDir("/proc")
	for _, name := range names {
		pid, notProcess := strconv.Atoi(name.Name())
		if notProcess != nil {
			continue
		}
		if s, statErr := readStat(pid); statErr == nil {
			table = append(table, entry{ID: ID{Boot: bootID(), PID: pid, Start: s.start}, parent: s.parent, group: s.group, session: s.session})
		} else if !errors.Is(statErr, ErrGone) {
			err = statErr
		}
	}
	return table, err
}

// follow does nothing, since a subreaper does not lose track of its descendants.
func follow() {}

package claim

import (
	"crypto/sha256"
	"fmt"
	"os"
	"os/signal"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync"
	"syscall"

	"golang.org/x/sys/unix"

	"github.com/offstage-dev/offstage/internal/system/proc"
)

// mark marks this process by opening a memfd whose name identifies the state folder. Nobody can delete a
// memfd, it disappears with the process, and it is visible in /proc from any network namespace. Only the
// marks of this user's processes count, so another user cannot prevent a broker from starting.
func mark(kind, state string) (unmark func()) {
	fd, err := unix.MemfdCreate(kind+":"+locate(state).key, unix.MFD_CLOEXEC)
	if err != nil {
		return func() {} // a sandbox may forbid memfds; the locks still work
	}
	return sync.OnceFunc(func() { _ = unix.Close(fd) })
}

// location describes a folder that may have been deleted.
type location struct {
	path     string // with no symbolic links
	existing string // the folder itself, or its nearest ancestor that exists
	key      string
}

func locate(dir string) location {
	for rest := ""; ; dir, rest = filepath.Dir(dir), filepath.Join(filepath.Base(dir), rest) {
		existing, err := filepath.EvalSymlinks(dir)
		if err == nil || dir == filepath.Dir(dir) {
			path := filepath.Join(existing, rest)
			return location{path: path, existing: existing, key: fmt.Sprintf("%x", sha256.Sum256([]byte(path)))}
		}
	}
}

// findHolder searches this user's other processes for the broker that owns a state folder.
func findHolder(state string) holder {
	for _, pid := range proc.Owned() {
		if pid == os.Getpid() {
			continue
		}
		if h := inspect(pid, state); h.pid != 0 {
			return h
		}
	}
	return holder{}
}

// inspect describes the process if it is a broker that owns the state folder. Otherwise it returns the zero holder.
func inspect(pid int, state string) holder {
	if !slices.Contains(proc.Args(pid), "--serve") {
		return holder{}
	}
	dir, at := "/proc/"+strconv.Itoa(pid), locate(state)
	// In a container, the same path may name another folder.
	ours, _ := os.Stat(at.existing)
	if theirs, err := os.Stat(dir + "/root" + at.existing); err != nil || !os.SameFile(ours, theirs) {
		return holder{}
	}
	open := map[string]bool{}
	entries, _ := os.ReadDir(dir + "/fd")
	for _, entry := range entries {
		target, _ := os.Readlink(dir + "/fd/" + entry.Name())
		open[strings.TrimSuffix(target, " (deleted)")] = true
	}
	marked := func(kind string) bool { return open["/memfd:"+kind+":"+at.key] }
	if marked(claimMark) {
		return holder{pid: pid, serving: marked(servingMark)}
	}
	// Version 0.1 has no marks, but it keeps its crash log open.
	if open[filepath.Join(at.path, "crash.log")] {
		return holder{pid: pid, old: true}
	}
	return holder{}
}

func listenForAsks() chan os.Signal {
	asked := make(chan os.Signal, 1)
	signal.Notify(asked, syscall.SIGUSR1)
	return asked
}

// ask signals the broker to restore any of its files that are missing.
func (h holder) ask() {
	if h.serving {
		_ = syscall.Kill(h.pid, syscall.SIGUSR1)
	}
}

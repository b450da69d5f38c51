package proc

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"time"

	"golang.org/x/sys/unix"
)

// Witness tells a signal sent to this process alone from one sent to its whole
// group, as Ctrl-C is, which Go does not reveal. A wrapper must pass on the
// first kind and not the second, or its command gets that one twice.
//
// It is an idle cat in the same group with every signal blocked, so that what
// the group is sent stays pending there, where /proc shows it.
type Witness struct {
	cat   int // its pid, or 0 if none could be started
	input *os.File
	seen  uint64 // signals that earlier cats had, and nobody has asked about

	continued time.Time // when the group last had CONT
}

// NewWitness starts a witness. Without a cat on PATH, it sees nothing.
func NewWitness() *Witness {
	w := &Witness{}
	w.start()
	return w
}

func (w *Witness) start() {
	w.cat, w.input = 0, nil
	path, err := exec.LookPath("cat")
	if err != nil {
		return
	}
	// It ends with this process, which has the only other end of its input.
	in, input, err := os.Pipe()
	if err != nil {
		return
	}
	defer in.Close()
	var all, before unix.Sigset_t
	for i := range all.Val {
		all.Val[i] = ^all.Val[i]
	}
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()
	_ = unix.PthreadSigmask(unix.SIG_BLOCK, &all, &before)
	w.cat, _ = syscall.ForkExec(path, []string{"cat"}, &syscall.ProcAttr{Files: []uintptr{in.Fd(), in.Fd(), in.Fd()}})
	_ = unix.PthreadSigmask(unix.SIG_SETMASK, &before, nil)
	w.input = input
}

// Saw says whether sig, which this process has just had, went to its group too.
func (w *Witness) Saw(sig syscall.Signal) bool {
	// This call changes nothing, but waits on the lock that a kill holds as it goes round a group.
	_ = syscall.Setpgid(0, syscall.Getpgrp())
	if w.pending() != 0 { // a pending signal cannot be cleared, so take a fresh cat
		old := *w
		w.start()
		w.seen |= old.pending()
		old.Close()
	}
	if w.seen&bit(syscall.SIGCONT) != 0 {
		w.continued = time.Now()
	}
	saw := w.seen&bit(sig) != 0
	w.seen &^= bit(sig)
	// If we were stopped before we got to a Ctrl-Z, fg's CONT has since wiped it from the cat.
	return saw || sig == syscall.SIGTSTP && time.Since(w.continued) < time.Second
}

func bit(sig syscall.Signal) uint64 { return 1 << (sig - 1) }

func (w *Witness) pending() uint64 {
	if w.cat == 0 {
		return 0
	}
	return pendingAt(w.cat)
}

// Stopping says whether a process has been sent a STOP, and no CONT since.
func Stopping(pid int) bool {
	if pendingAt(pid)&bit(syscall.SIGSTOP) != 0 {
		return true
	}
	threads, _ := filepath.Glob(fmt.Sprintf("/proc/%d/task/*/status", pid))
	return slices.ContainsFunc(threads, func(path string) bool {
		status, _ := os.ReadFile(path)
		return strings.Contains(string(status), "\nState:\tT")
	})
}

func pendingAt(pid int) uint64 {
	status, _ := os.ReadFile(fmt.Sprintf("/proc/%d/status", pid))
	_, rest, _ := strings.Cut(string(status), "\nShdPnd:\t")
	mask, _, _ := strings.Cut(rest, "\n")
	pending, _ := strconv.ParseUint(mask, 16, 64)
	return pending
}

// Close ends the witness.
func (w *Witness) Close() {
	_ = w.input.Close()
	if w.cat != 0 {
		_, _ = syscall.Wait4(w.cat, nil, 0, nil)
	}
}

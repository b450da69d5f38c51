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

// Witness distinguishes a signal sent only to this process from one sent to its whole process group, such as
// Ctrl-C. Go does not reveal the difference. A wrapper must forward the first kind but not the second, which its
// command would otherwise receive twice.
//
// A Witness runs an idle cat process in the same group, with every signal blocked. A signal sent to the group
// stays pending in that process, where it can be read from /proc.
type Witness struct {
	cat   int // the pid of the cat process, or 0 if none could be started
	input *os.File
	seen  uint64 // signals that were pending in earlier cat processes, and that Saw has not yet reported

	continued time.Time // when the group last received SIGCONT
}

// NewWitness starts a witness. If the system has no cat, the witness falls back to fromTerminal.
func NewWitness() *Witness {
	w := &Witness{}
	w.start()
	return w
}

func (w *Witness) start() {
	w.cat, w.input = 0, nil
	path := findCat()
	if path == "" {
		return
	}
	// The cat process exits when this process does, because only this process holds the write end of its input.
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

// Saw reports whether sig, which this process has just received, was sent to its whole process group.
func (w *Witness) Saw(sig syscall.Signal) bool {
	if w.cat == 0 {
		return fromTerminal(sig)
	}
	// This call changes nothing, but it waits for the kernel lock that kill holds while it signals each process
	// in a group. After it, a group signal has reached the cat process too.
	_ = syscall.Setpgid(0, syscall.Getpgrp())
	if w.pending() != 0 { // a pending signal cannot be cleared, so start a new cat process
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
	// If this process was stopped before it could handle a Ctrl-Z, the SIGCONT from fg has since cleared the
	// pending SIGTSTP in the cat process.
	return saw || sig == syscall.SIGTSTP && time.Since(w.continued) < time.Second
}

// findCat returns the path of cat. It tries the standard locations first, because PATH may lack cat or lead to a
// script of that name.
func findCat() string {
	for _, name := range []string{"/bin/cat", "/usr/bin/cat", "cat"} {
		if path, err := exec.LookPath(name); err == nil {
			return path
		}
	}
	return ""
}

// fromTerminal reports whether sig is one that terminals send, and this process is in the foreground of one.
func fromTerminal(sig syscall.Signal) bool {
	if !slices.Contains([]syscall.Signal{syscall.SIGINT, syscall.SIGQUIT, syscall.SIGTSTP, syscall.SIGWINCH}, sig) {
		return false
	}
	terminal, err := os.Open("/dev/tty")
	if err != nil {
		return false
	}
	defer terminal.Close()
	foreground, err := unix.IoctlGetInt(int(terminal.Fd()), unix.TIOCGPGRP)
	return err == nil && foreground == syscall.Getpgrp()
}

func bit(sig syscall.Signal) uint64 { return 1 << (sig - 1) }

func (w *Witness) pending() uint64 {
	if w.cat == 0 {
		return 0
	}
	return pendingAt(w.cat)
}

// Stopping reports whether a process has been sent SIGSTOP, and no SIGCONT since.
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

// Dismiss tells the witness to exit, so that a later Close need not wait. Saw must not be called afterwards.
func (w *Witness) Dismiss() { _ = w.input.Close() }

// Close ends the witness. It may be called more than once.
func (w *Witness) Close() {
	if w.Dismiss(); w.cat != 0 {
		_, _ = syscall.Wait4(w.cat, nil, 0, nil)
		w.cat = 0
	}
}

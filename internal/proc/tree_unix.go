//go:build unix

package proc

import (
	"errors"
	"os"
	ossignal "os/signal"
	"sync"
	"syscall"
	"time"

	"golang.org/x/sys/unix"
)

// Tree is all that this process starts, and all that those start in turn,
// daemons included. It collects every child's exit status, so a process has at
// most one Tree, and must not wait for a child in any other way while it has children.
type Tree struct {
	mu       sync.Mutex // held from a fork until its child is listed
	children map[int]*Child
	reaping  bool          // false once there is no child at all
	changed  chan struct{} // closed, and replaced, whenever a child is collected
}

// NewTree makes this process the one that its descendants' orphans fall to.
func NewTree() (*Tree, error) {
	return &Tree{children: map[int]*Child{}, changed: make(chan struct{})}, adoptOrphans()
}

// CollectDaemons is for a process that has adopted daemons, and waits for its
// own children itself. It collects those of other sessions as they end, all but one.
func CollectDaemons(but int) {
	ended := make(chan os.Signal, 1)
	ossignal.Notify(ended, syscall.SIGCHLD)
	own, _ := unix.Getsid(0)
	for ; ; <-ended {
		for _, id := range descendants(nil) {
			if session, _ := unix.Getsid(id.PID); session != own && id.PID != but {
				_, _ = syscall.Wait4(id.PID, nil, syscall.WNOHANG, nil)
			}
		}
	}
}

// Start starts a child.
func (t *Tree) Start(c Command) (*Child, error) {
	files := []uintptr{0, 1, 2}
	if c.Files != nil {
		files = nil
		for _, file := range c.Files {
			files = append(files, file.Fd())
		}
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	pid, err := syscall.ForkExec(c.Path, c.Args, attributes(c, files))
	if err != nil {
		return nil, &os.PathError{Op: "start", Path: c.Path, Err: err}
	}
	child := &Child{PID: pid, done: make(chan struct{}), paused: c.Paused}
	t.children[pid] = child
	t.beginReaping()
	return child, nil
}

// Signal signals a child, unless it has ended.
func (t *Tree) Signal(c *Child, sig syscall.Signal) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.children[c.PID] == c {
		_ = syscall.Kill(c.PID, sig)
	}
}

func (t *Tree) beginReaping() {
	if !t.reaping {
		t.reaping = true
		go t.reap()
	}
}

func (t *Tree) reap() {
	for more := true; more; {
		var status syscall.WaitStatus
		pid, err := syscall.Wait4(-1, &status, syscall.WUNTRACED|syscall.WCONTINUED, nil)
		t.mu.Lock()
		child, ended := t.children[pid], status.Exited() || status.Signaled()
		switch {
		case errors.Is(err, syscall.ECHILD):
			more = len(t.children) > 0 // one was started just now
		case err != nil, child == nil:
		case ended:
			delete(t.children, pid)
			if child.status = status.ExitStatus(); status.Signaled() {
				child.status = 128 + int(status.Signal())
			}
			close(child.done)
		case child.paused != nil:
			child.paused(stopped(status))
		}
		t.reaping = more
		close(t.changed)
		t.changed = make(chan struct{})
		t.mu.Unlock()
	}
}

// members lists what is left of the tree, and gives a channel that is closed when that may have changed.
func (t *Tree) members(spare Spare) ([]ID, <-chan struct{}) {
	t.mu.Lock()
	changed := t.changed
	t.mu.Unlock()
	left := descendants(spare)
	if len(left) > 0 && !adoptsOrphans {
		return left, exitOf(left[0])
	}
	if len(left) > 0 {
		t.mu.Lock()
		t.beginReaping() // they may all be orphans, and none ever a child that we started
		t.mu.Unlock()
	}
	return left, changed
}

func exitOf(id ID) <-chan struct{} {
	exited := make(chan struct{})
	go func() {
		defer close(exited)
		if p, err := Reopen(id); err == nil {
			_ = p.Wait()
			_ = p.Close()
		}
	}()
	return exited
}

// AwaitEmpty blocks until nothing is left of the tree.
func (t *Tree) AwaitEmpty(spare Spare) {
	for left, changed := t.members(spare); len(left) > 0; left, changed = t.members(spare) {
		<-changed
	}
}

// End asks what is left of the tree to end, kills it after grace, and returns when it has gone.
func (t *Tree) End(grace time.Duration, spare Spare) {
	asked := map[ID]bool{}
	deadline := time.Now().Add(grace)
	for left, changed := t.members(spare); len(left) > 0; left, changed = t.members(spare) {
		patient, reached := time.Now().Before(deadline), false
		for _, id := range left {
			if !patient {
				reached = !errors.Is(signal(id, syscall.SIGKILL), syscall.EPERM) || reached
			} else if !asked[id] {
				asked[id] = true
				_ = signal(id, syscall.SIGTERM, syscall.SIGCONT)
			}
		}
		if !patient && !reached {
			return // what remains has become another user's, as through sudo
		}
		select {
		case <-changed:
		case <-time.After(50 * time.Millisecond): // a grandchild comes and goes unannounced
		}
	}
}

func signal(id ID, signals ...syscall.Signal) error {
	p, err := Reopen(id)
	if err != nil {
		return err
	}
	defer p.Close()
	for _, sig := range signals {
		err = p.Signal(sig)
	}
	return err
}

// below lists this process's descendants, given every process's children.
func below(children map[int][]ID, spare Spare) (found []ID) {
	for next := children[os.Getpid()]; len(next) > 0; next = next[1:] {
		if id := next[0]; spare == nil || !spare(id.PID) {
			found, next = append(found, id), append(next, children[id.PID]...)
			delete(children, id.PID)
		}
	}
	return found
}

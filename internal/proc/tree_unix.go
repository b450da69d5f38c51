//go:build unix

package proc

import (
	"errors"
	"fmt"
	"os"
	"slices"
	"sync"
	"syscall"
	"time"
)

// Tree is all that this process starts, and all that those start in turn,
// daemons included. It collects every child's exit status, so a process has at
// most one Tree, and must not wait for a child in any other way while it has children.
type Tree struct {
	mu       sync.Mutex // held from a fork until its child is listed
	children map[int]*Child
	reaping  bool          // false once there is no child at all
	changed  chan struct{} // closed, and replaced, whenever a child is collected
	strays   []ID          // members that may have lost their parent during LetGo
	leaky    bool          // there has been one
}

// NewTree makes this process the one that its descendants' orphans fall to.
func NewTree() (*Tree, error) {
	return &Tree{children: map[int]*Child{}, changed: make(chan struct{})}, adoptOrphans(true)
}

// Mark returns a variable by which this process knows its descendants, should it not
// be able to adopt them. Its name has the pid, so a tree inside another carries both marks.
var Mark = sync.OnceValue(func() string { return fmt.Sprintf("OFFSTAGE_TREE_%d=%d", os.Getpid(), Birth(os.Getpid())) })

// LetGo lets the daemon that start starts get away. As any other orphan gets away meanwhile
// too, the members are noted first. Those that begin later are found only if they carry Mark.
func (t *Tree) LetGo(spare Spare, start func()) {
	members := t.list(spare)
	t.mu.Lock()
	t.strays, t.leaky = members, true
	t.mu.Unlock()
	_ = adoptOrphans(false)
	start()
	_ = adoptOrphans(true)
}

func (t *Tree) list(spare Spare) []ID {
	t.mu.Lock()
	t.strays = slices.DeleteFunc(t.strays, hasEnded) // whoever has them now may never collect them
	strays, leaky := slices.Clone(t.strays), t.leaky
	t.mu.Unlock()
	if !leaky {
		return descendants(nil, spare)
	}
	born := Birth(os.Getpid())
	return descendants(func(id ID) bool { return slices.Contains(strays, id) || id.Start >= born && marked(id.PID) }, spare)
}

func hasEnded(id ID) bool {
	p, err := Reopen(id)
	if err != nil {
		return true
	}
	defer p.Close()
	return p.Exited()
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
	left := t.list(spare)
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

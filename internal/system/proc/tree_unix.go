//go:build unix

package proc

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"os"
	"slices"
	"sync"
	"syscall"
	"time"
)

// Tree is the set of all descendants of this process, including daemons. A Tree reaps every child of the
// process. A process must therefore have at most one Tree, and must not wait for a child in any other way while
// the Tree has children.
type Tree struct {
	mu            sync.Mutex // held from a fork until the child has been added to children
	children      map[int]*Child
	reaping       bool          // whether the reap goroutine is running; it stops when no child is left
	changed       chan struct{} // closed, and replaced, whenever a child is reaped
	strays        []ID          // members that may have lost their parent during WithoutAdopting
	mayHaveStrays bool          // whether WithoutAdopting has ever been called
}

// NewTree returns a Tree. On Linux it makes this process a subreaper, so that it adopts its orphaned descendants.
func NewTree() (*Tree, error) {
	return &Tree{children: map[int]*Child{}, changed: make(chan struct{})}, adoptOrphans(true)
}

// Mark returns an environment variable, as NAME=value, by which this process recognizes descendants that it
// could not adopt. The name is random, so a tree nested in another carries both marks, and two sandboxes that
// use the same pids do not share a mark.
var Mark = sync.OnceValue(func() string { return fmt.Sprintf("%s%d=1", MarkPrefix, rand.Uint64()) })

// MarkPrefix starts the name of every Mark.
const MarkPrefix = "OFFSTAGE_TREE_"

// WithoutAdopting runs start with subreaping off, so that the daemon which start launches does not become our child.
// Any other process that is orphaned meanwhile is not adopted either, so WithoutAdopting first records the tree's
// members. If such an orphan started after that, it is found only if it carries Mark.
func (t *Tree) WithoutAdopting(exempt Exempt, start func()) {
	members := t.list(exempt)
	t.mu.Lock()
	t.strays, t.mayHaveStrays = members, true
	t.mu.Unlock()
	_ = adoptOrphans(false)
	start()
	_ = adoptOrphans(true)
}

func (t *Tree) list(exempt Exempt) []ID {
	t.mu.Lock()
	t.strays = slices.DeleteFunc(t.strays, hasEnded) // their new parent may never reap them
	strays, mayHaveStrays := slices.Clone(t.strays), t.mayHaveStrays
	t.mu.Unlock()
	if !mayHaveStrays {
		return descendants(nil, exempt)
	}
	born := Birth(os.Getpid())
	return descendants(func(id ID) bool {
		return slices.Contains(strays, id) || id.Start >= born && hasVariable(id.PID, Mark())
	}, exempt)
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
	follow()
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
		pid, err := waitAny(&status)
		t.mu.Lock()
		child, ended := t.children[pid], status.Exited() || status.Signaled()
		switch {
		case errors.Is(err, syscall.ECHILD):
			more = len(t.children) > 0 // a child was started after Wait4 returned
		case err != nil, child == nil:
		case ended:
			delete(t.children, pid)
			if child.status = status.ExitStatus(); status.Signaled() {
				child.status, child.signaled = 128+int(status.Signal()), true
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

// members returns the tree's remaining processes, and a channel that is closed when that list may have changed.
func (t *Tree) members(exempt Exempt) ([]ID, <-chan struct{}) {
	t.mu.Lock()
	changed := t.changed
	t.mu.Unlock()
	left := t.list(exempt)
	if len(left) > 0 && !adoptsOrphans {
		return left, exitOf(left[0])
	}
	if len(left) > 0 {
		t.mu.Lock()
		t.beginReaping() // the members may all be adopted orphans, in which case Start has not begun reaping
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

// Empty reports whether the tree has no processes left.
func (t *Tree) Empty(exempt Exempt) bool { return len(t.list(exempt)) == 0 }

// Roots returns the pids of the members whose parent is not a member: the children and the orphans.
func (t *Tree) Roots(exempt Exempt) (roots []int) {
	members := t.list(exempt)
	for _, id := range members {
		parentPID := parent(id.PID)
		if !slices.ContainsFunc(members, func(other ID) bool { return other.PID == parentPID }) {
			roots = append(roots, id.PID)
		}
	}
	return roots
}

// AwaitEmpty blocks until the tree has no processes left.
func (t *Tree) AwaitEmpty(exempt Exempt) {
	for left, changed := t.members(exempt); len(left) > 0; left, changed = t.members(exempt) {
		<-changed
	}
}

// Continue sends SIGCONT to every member of the tree.
func (t *Tree) Continue() {
	for _, id := range t.list(nil) {
		_ = signal(id, syscall.SIGCONT)
	}
}

// End sends SIGTERM to the tree's remaining processes, kills those that are left after grace, and returns when
// they have exited.
func (t *Tree) End(grace time.Duration, exempt Exempt) {
	asked := map[ID]bool{}
	deadline := time.Now().Add(grace)
	for left, changed := t.members(exempt); len(left) > 0; left, changed = t.members(exempt) {
		inGrace, reached := time.Now().Before(deadline), false
		for _, id := range left {
			if !inGrace {
				reached = !errors.Is(signal(id, syscall.SIGKILL), syscall.EPERM) || reached
			} else if !asked[id] {
				asked[id] = true
				_ = signal(id, syscall.SIGTERM, syscall.SIGCONT)
			}
		}
		if !inGrace && !reached {
			return // the remaining processes belong to another user, as after sudo
		}
		select {
		case <-changed:
		case <-time.After(50 * time.Millisecond): // nothing notifies us when a grandchild starts or exits
		}
	}
}

// Kill is like End with no grace period, but its cost hardly depends on how many other processes there are. It kills
// only children, and repeats that as their own children are orphaned. The known children are killed before the
// first listing, which is then usually the only one.
func (t *Tree) Kill(exempt Exempt, known ...*Child) {
	for _, child := range known {
		t.Signal(child, syscall.SIGKILL)
	}
	for _, child := range known {
		<-child.Done()
	}
	for killed := true; killed; {
		t.mu.Lock()
		changed, mayHaveStrays := t.changed, t.mayHaveStrays
		t.mu.Unlock()
		killed = false
		refused := false
		listed := visitChildren(exempt, func(pid int) {
			err := syscall.Kill(pid, syscall.SIGKILL)
			killed, refused = killed || err == nil, refused || err != nil
		})
		if !listed || refused || mayHaveStrays {
			t.End(0, exempt)
			return
		}
		if killed {
			t.mu.Lock()
			t.beginReaping() // they may all be adopted orphans
			t.mu.Unlock()
			<-changed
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

// below returns this process's descendants, given a map from each pid to its children.
func below(children map[int][]ID, exempt Exempt) (found []ID) {
	for next := children[os.Getpid()]; len(next) > 0; next = next[1:] {
		if id := next[0]; exempt == nil || !exempt(id.PID) {
			found, next = append(found, id), append(next, children[id.PID]...)
			delete(children, id.PID)
		}
	}
	return found
}

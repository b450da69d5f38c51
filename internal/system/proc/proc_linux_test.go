package proc_test

import (
	"bufio"
	"os"
	"slices"
	"strconv"
	"sync"
	"syscall"
	"testing"

	"github.com/offstage-dev/offstage/internal/system/proc"
	"github.com/offstage-dev/offstage/internal/testing/rig"
)

// A process can have only one Tree, so the tests share it and do not run in parallel.
var sharedTree = sync.OnceValues(proc.NewTree)

// newTree returns the shared tree, and empties it when the test ends.
func newTree(t *testing.T) *proc.Tree {
	t.Helper()
	tree, err := sharedTree()
	rig.Check(t, err)
	t.Cleanup(func() { tree.End(0, nil) })
	return tree
}

// shell is a shell script that runs in the tree.
type shell struct {
	*proc.Child
	t      *testing.T
	output *bufio.Scanner
}

func startShell(t *testing.T, tree *proc.Tree, script string, env ...string) shell {
	t.Helper()
	reader, writer, err := os.Pipe()
	rig.Check(t, err)
	defer writer.Close()
	t.Cleanup(func() { _ = reader.Close() })
	child, err := tree.Start(proc.Command{
		Path: "/bin/sh", Args: []string{"sh", "-c", script}, Env: append(os.Environ(), env...), Files: []*os.File{os.Stdin, writer, writer},
	})
	rig.Check(t, err)
	return shell{child, t, bufio.NewScanner(reader)}
}

// pid reads a line of the script's output, which must be a pid.
func (s shell) pid() int {
	s.t.Helper()
	s.output.Scan()
	pid, err := strconv.Atoi(s.output.Text())
	rig.Check(s.t, err)
	return pid
}

// startSleeper runs setUp in a shell, which then sleeps. It returns once setUp has run.
func startSleeper(t *testing.T, tree *proc.Tree, setUp string, env ...string) *proc.Child {
	t.Helper()
	s := startShell(t, tree, setUp+"\necho $$; exec sleep 600", env...)
	s.pid()
	awaitSleep(t, s.PID)
	return s.Child
}

// awaitSleep waits until a shell has become sleep. A process has no readable environment during its exec.
func awaitSleep(t *testing.T, pid int) {
	t.Helper()
	rig.Await(t, "sleep to start", func() bool {
		return slices.Equal(proc.Args(pid), []string{"sleep", "600"}) && proc.Lookup(proc.EnvironOf(pid), "PATH") != ""
	})
}

func open(t *testing.T, pid int) *proc.Process {
	t.Helper()
	p, err := proc.Open(pid)
	rig.Check(t, err)
	t.Cleanup(func() { _ = p.Close() })
	return p
}

func TestAHandleSeesItsProcessEnd(t *testing.T) {
	child := startSleeper(t, newTree(t), "")
	p := open(t, child.PID)
	rig.Equal(t, "whether it has exited at first", p.Exited(), false)
	rig.Check(t, p.Signal(syscall.SIGKILL))
	rig.Check(t, p.Wait())
	rig.Equal(t, "whether it has exited after Wait", p.Exited(), true)

	child.Wait()
	rig.Equal(t, "whether it can still be signalled", p.Signal(syscall.SIGTERM) == nil, false)
	_, err := proc.Reopen(p.ID())
	rig.Equal(t, "the error from Reopen", err, proc.ErrGone)
}

func TestClosingAHandleEndsTheWaitButNotTheProcess(t *testing.T) {
	child := startSleeper(t, newTree(t), "")
	p := open(t, child.PID)
	waited := make(chan error)
	go func() { waited <- p.Wait() }()
	rig.Check(t, p.Close())
	rig.Equal(t, "whether Wait reported an exit", <-waited == nil, false)
	rig.Equal(t, "whether the process runs", rig.Alive(child.PID), true)
}

func TestAReusedPIDIsNotMistakenForTheOldProcess(t *testing.T) {
	id := open(t, os.Getpid()).ID()
	same, err := proc.Reopen(id)
	rig.Check(t, err)
	rig.Check(t, same.Close())
	for what, old := range map[string]proc.ID{
		"an earlier process with this pid": {Boot: id.Boot, PID: id.PID, Start: id.Start - 1},
		"a process from an earlier boot":   {Boot: "earlier", PID: id.PID, Start: id.Start},
		"the zero ID":                      {},
		"a negative pid":                   {Boot: id.Boot, PID: -1, Start: id.Start},
	} {
		_, err := proc.Reopen(old)
		rig.Equal(t, "the error for "+what, err, proc.ErrGone)
	}
}

func TestAProcessNameThatLooksLikeStatFieldsDoesNotHideItsParent(t *testing.T) {
	s := startShell(t, newTree(t), `printf 'a) S 1 1 (b' >/proc/$$/comm; sleep 600 & echo $!; wait`)
	rig.Equal(t, "the nearest ancestors", proc.Ancestors(s.pid())[:2], []int{s.PID, os.Getpid()})
}

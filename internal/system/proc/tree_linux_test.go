package proc_test

import (
	"os"
	"slices"
	"syscall"
	"testing"
	"time"

	"github.com/offstage-dev/offstage/internal/system/proc"
	"github.com/offstage-dev/offstage/internal/testing/rig"
)

const terminated, killed = 128 + int(syscall.SIGTERM), 128 + int(syscall.SIGKILL)

// daemon is a script that leaves an orphan in a new session. The orphan prints its pid.
const daemon = `setsid sh -c 'echo $$; exec sleep 600' &`

func TestAChildsStatusIsWhatAShellWouldReport(t *testing.T) {
	tree := newTree(t)
	for script, want := range map[string][]any{
		"exit 0": {0, false}, "exit 42": {42, false}, "exit 137": {137, false}, "kill -KILL $$": {killed, true},
	} {
		child := startShell(t, tree, script)
		rig.Equal(t, "the status of "+script+", and whether a signal caused it", []any{child.Wait(), child.Signaled()}, want)
	}
}

func TestADaemonStaysInTheTreeAndEndsWithIt(t *testing.T) {
	tree := newTree(t)
	s := startShell(t, tree, daemon)
	orphan := s.pid()
	s.Wait()
	rig.Equal(t, "the roots", tree.Roots(nil), []int{orphan})
	tree.End(rig.Timeout, nil)
	rig.Equal(t, "whether the daemon runs", rig.Alive(orphan), false)
	rig.Equal(t, "whether the tree is empty", tree.Empty(nil), true)
}

func TestEndAsksFirstEvenIfAProcessIsStopped(t *testing.T) {
	tree := newTree(t)
	running := startSleeper(t, tree, "")
	stopped := startShell(t, tree, `trap 'exit 7' TERM; kill -STOP $$; exec sleep 600`)
	rig.Await(t, "the shell to stop", func() bool { return proc.Suspended(stopped.PID) })
	tree.End(rig.Timeout, nil)
	rig.Equal(t, "the statuses", []int{running.Wait(), stopped.Wait()}, []int{terminated, 7})
}

func TestEndKillsAProcessThatIgnoresItOnlyAfterTheGracePeriod(t *testing.T) {
	const grace = 100 * time.Millisecond
	tree := newTree(t)
	child := startSleeper(t, tree, `trap "" TERM`)
	began := time.Now()
	tree.End(grace, nil)
	rig.Equal(t, "whether End waited", time.Since(began) >= grace, true)
	rig.Equal(t, "the status", child.Wait(), killed)
}

func TestAnExemptProcessAndItsDescendantsAreNeitherEndedNorAwaited(t *testing.T) {
	tree := newTree(t)
	spared, other := startShell(t, tree, `sleep 600 & echo $!; wait`), startSleeper(t, tree, "")
	grandchild := spared.pid()
	exempt := func(pid int) bool { return pid == spared.PID }
	tree.End(rig.Timeout, exempt)
	tree.AwaitEmpty(exempt)
	rig.Equal(t, "which of the three run", []bool{rig.Alive(spared.PID), rig.Alive(grandchild), rig.Alive(other.PID)}, []bool{true, true, false})
	rig.Equal(t, "whether the tree is empty without the exemption", tree.Empty(nil), false)
}

func TestAwaitEmptyWaitsForAnOrphan(t *testing.T) {
	tree := newTree(t)
	s := startShell(t, tree, daemon)
	orphan := s.pid()
	s.Wait()
	go rig.Kill(orphan)
	tree.AwaitEmpty(nil)
	rig.Equal(t, "whether the orphan runs", rig.Alive(orphan), false)
}

func TestAProcessOrphanedWithoutAdoptionIsAMemberOnlyIfItIsMarked(t *testing.T) {
	tree := newTree(t)
	var orphans []*proc.Process
	tree.WithoutAdopting(nil, func() {
		for _, variable := range []string{proc.Mark(), "UNMARKED=1"} {
			s := startShell(t, tree, daemon, variable)
			orphan := open(t, s.pid())
			t.Cleanup(func() { _ = orphan.Signal(syscall.SIGKILL) })
			orphans = append(orphans, orphan)
			s.Wait()
			awaitSleep(t, orphan.ID().PID)
		}
	})
	marked, unmarked := orphans[0], orphans[1]
	rig.Equal(t, "whether the orphan was adopted", slices.Contains(proc.Ancestors(marked.ID().PID), os.Getpid()), false)
	tree.End(rig.Timeout, nil)
	rig.Equal(t, "which have exited", []bool{marked.Exited(), unmarked.Exited()}, []bool{true, false})
}

func TestPausedHearsOfAStopAndAContinue(t *testing.T) {
	tree := newTree(t)
	paused := make(chan bool, 2)
	child, _, err := tree.StartLogged(proc.Command{
		Path: rig.Need(t, "sleep"), Args: []string{"sleep", "600"}, Paused: func(stopped bool) { paused <- stopped },
	})
	rig.Check(t, err)
	tree.Signal(child, syscall.SIGSTOP)
	rig.Equal(t, "the first call", <-paused, true)
	tree.Continue()
	rig.Equal(t, "the second call", <-paused, false)
}

func TestAFailureIsExplainedOnOneLineByTheEndOfItsOutput(t *testing.T) {
	child, output, err := newTree(t).StartLogged(proc.Command{
		Path: "/bin/sh", Args: []string{"sh", "-c", `seq 2000; echo "no such screen" >&2`}, Env: os.Environ(),
	})
	rig.Check(t, err)
	child.Wait()
	rig.Await(t, "the output", func() bool { return len(output.Text()) == 8908 })
	message := output.Explain("it failed").Error()
	rig.Match(t, message, `^it failed: [\d ]+ 2000 no such screen$`)
	rig.Equal(t, "the length of the quotation", len(message)-len("it failed: "), 1024)
}

func TestKillReachesEveryGenerationButNoExemptProcess(t *testing.T) {
	tree := newTree(t)
	kept := startSleeper(t, tree, "")
	known := startShell(t, tree, `trap "" TERM; setsid sh -c 'sleep 600 & echo $!; wait' & echo $!; wait`)
	orphan := startShell(t, tree, `setsid sleep 600 & echo $!`)
	pids := []int{known.PID, known.pid(), known.pid(), orphan.pid()}
	orphan.Wait()
	tree.Kill(func(pid int) bool { return pid == kept.PID }, known.Child)
	for _, pid := range pids {
		rig.Equal(t, "whether a member runs", rig.Alive(pid), false)
	}
	rig.Equal(t, "whether the exempt process runs", rig.Alive(kept.PID), true)
}

package proc_test

import (
	"crypto/rand"
	"os"
	"testing"

	"github.com/offstage-dev/offstage/internal/system/proc"
	"github.com/offstage-dev/offstage/internal/testing/rig"
)

// newStrays has a random mark and a session that cannot exist, so it matches only what the test starts.
func newStrays(t *testing.T) proc.Strays {
	t.Helper()
	return proc.Strays{Since: open(t, os.Getpid()).ID(), Mark: "STRAY_" + rand.Text() + "=1", Session: -1}
}

// startSession starts a sleeping process in a session of its own, whose id is its pid.
func startSession(t *testing.T, tree *proc.Tree, env ...string) int {
	t.Helper()
	s := startShell(t, tree, daemon, env...)
	pid := s.pid()
	s.Wait()
	awaitSleep(t, pid)
	return pid
}

func TestStraysAreTheMarkedProcessesAndTheirDescendants(t *testing.T) {
	tree, strays := newTree(t), newStrays(t)
	marked := startShell(t, tree, `env -i sleep 600 & echo $!; wait`, strays.Mark)
	unmarkedChild := marked.pid()
	exempt, unrelated := startSleeper(t, tree, "", strays.Mark), startSleeper(t, tree, "")
	strays.Exempt = func(pid int) bool { return pid == exempt.PID }
	rig.Equal(t, "the number found", strays.End(t.Context()), 2)
	rig.Equal(t, "the marked process's status", marked.Wait(), terminated)
	rig.Equal(t, "which others run", []bool{rig.Alive(unmarkedChild), rig.Alive(exempt.PID), rig.Alive(unrelated.PID)}, []bool{false, true, true})
}

func TestAStrayThatIgnoresSIGTERMIsKilled(t *testing.T) {
	strays := newStrays(t)
	child := startSleeper(t, newTree(t), `trap "" TERM`, strays.Mark)
	rig.Equal(t, "the number found", strays.End(t.Context()), 1)
	rig.Equal(t, "the status", child.Wait(), killed)
}

func TestWhenAProcessIsAStray(t *testing.T) {
	for name, c := range map[string]struct {
		marked bool
		change func(s *proc.Strays, pid int)
		stray  bool
	}{
		"it is marked":                    {true, func(*proc.Strays, int) {}, true},
		"it is older than the tree":       {true, func(s *proc.Strays, pid int) { s.Since.Start = proc.Birth(pid) + 1 }, false},
		"the tree is from another boot":   {true, func(s *proc.Strays, _ int) { s.Since.Boot = "earlier" }, false},
		"it has only a shared mark":       {true, func(s *proc.Strays, _ int) { s.SharedMark = true }, false},
		"it has that and the session":     {true, func(s *proc.Strays, pid int) { s.SharedMark, s.Session = true, pid }, true},
		"it is in a shared session":       {false, func(s *proc.Strays, pid int) { s.Session = pid }, false},
		"it is in the tree's own session": {false, func(s *proc.Strays, pid int) { s.Session, s.OwnSession = pid, true }, true},
		"it is a kept daemon":             {true, func(s *proc.Strays, _ int) { s.KeepDaemons = true }, false},
		"only daemons are kept":           {true, func(s *proc.Strays, pid int) { s.KeepDaemons, s.Session = true, pid }, true},
	} {
		t.Run(name, func(t *testing.T) {
			strays := newStrays(t)
			var env []string
			if c.marked {
				env = append(env, strays.Mark)
			}
			pid := startSession(t, newTree(t), env...)
			c.change(&strays, pid)
			strays.End(t.Context())
			rig.Equal(t, "whether it was ended", !rig.Alive(pid), c.stray)
		})
	}
}

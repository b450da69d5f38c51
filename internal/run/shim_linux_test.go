package run

import (
	"bufio"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"syscall"
	"testing"

	"github.com/offstage-dev/offstage/internal/run/environ"
	"github.com/offstage-dev/offstage/internal/shim"
	"github.com/offstage-dev/offstage/internal/system/proc"
	"github.com/offstage-dev/offstage/internal/testing/rig"
)

// testShim is a real run shim. The test plays the part of run, so no broker is needed. The command must not stop
// itself, because the shim would then stop the test.
type testShim struct {
	*link
	t      *testing.T
	cmd    *exec.Cmd
	output *bufio.Scanner
}

// startShim starts a shim, and tells it to run a command with the options in start.
func startShim(t *testing.T, start startMsg, command ...string) *testShim {
	t.Helper()
	ends, err := syscall.Socketpair(syscall.AF_UNIX, syscall.SOCK_STREAM|syscall.SOCK_CLOEXEC, 0)
	rig.Check(t, err)
	theirs := os.NewFile(uintptr(ends[1]), "link")
	defer theirs.Close()
	dir := t.TempDir()
	c := shim.Command(shim.RunRole, "3", filepath.Join(dir, "no-broker"), dir, proc.Mark())
	s := &testShim{link: newLink(os.NewFile(uintptr(ends[0]), "link")), t: t}
	s.cmd = &exec.Cmd{Path: c.Path, Args: c.Args, Env: c.Env, Dir: dir, ExtraFiles: []*os.File{theirs}}
	output, err := s.cmd.StdoutPipe()
	rig.Check(t, err)
	s.output = bufio.NewScanner(output)
	rig.Check(t, s.cmd.Start())
	t.Cleanup(func() {
		_ = s.cmd.Process.Signal(syscall.SIGTERM)
		_ = s.Close()
		_ = s.cmd.Wait()
	})
	start.Path = []byte(command[0])
	for _, arg := range command {
		start.Args = append(start.Args, []byte(arg))
	}
	s.send(start)
	return s
}

func startScript(t *testing.T, start startMsg, script string) *testShim {
	t.Helper()
	return startShim(t, start, "/bin/sh", "-c", script)
}

func (s *testShim) line() string {
	s.output.Scan()
	return s.output.Text()
}

func (s *testShim) pid() int {
	s.t.Helper()
	pid, err := strconv.Atoi(s.line())
	rig.Check(s.t, err)
	return pid
}

func (s *testShim) report() (r report) {
	s.t.Helper()
	rig.Equal(s.t, "whether the shim reported", s.receive(&r), true)
	return r
}

func writeFile(t *testing.T, content string, mode os.FileMode) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), "program")
	rig.Check(t, os.WriteFile(path, []byte(content), mode))
	return path
}

func TestTheStatusIsWhatAShellWouldGive(t *testing.T) {
	for content, want := range map[string]struct {
		status  int
		failure string
	}{
		"#!/bin/sh\nexit 0":        {0, `^$`},
		"#!/bin/sh\nexit 42":       {42, `^$`},
		"#!/bin/sh\nkill -KILL $$": {137, `^$`},
		"exit 3 # with no #! line": {3, `^$`},
		"#!/bin/sh\r\nexit 0":      {StatusNotFound, `interpreter that is missing.*CR LF`},
		"\x00 is not a program":    {StatusCannotRun, `cannot be run: exec format error`},
	} {
		got := startShim(t, startMsg{}, writeFile(t, content, 0o700)).report()
		rig.Equal(t, "the status of "+strconv.Quote(content), got.Status, want.status)
		rig.Match(t, got.Failure, want.failure)
	}
}

func TestACommandThatCannotRunIsRefusedBeforeABrokerIsNeeded(t *testing.T) {
	dir := t.TempDir()
	t.Setenv("OFFSTAGE_HOME", dir)
	for command, want := range map[string]int{
		"no-such-program": StatusNotFound, filepath.Join(dir, "missing"): StatusNotFound,
		writeFile(t, "", 0o600): StatusCannotRun, dir: StatusCannotRun,
	} {
		status, err := Run(t.Context(), Options{Command: []string{command}})
		rig.Equal(t, "the status for "+command, status, want)
		rig.Match(t, err.Error(), `: command not found$| cannot be run: `)
	}
}

func TestArgumentsAndVariablesReachTheCommand(t *testing.T) {
	t.Setenv("KEPT", "kept")
	t.Setenv("DROPPED", "dropped")
	start := startMsg{Env: environ.Changes{Set: map[string]string{"ADDED": "added"}, Unset: []string{"DROPPED"}}}
	s := startShim(t, start, "/bin/sh", "-c", `printf '[%s]' "$@" "$KEPT" "${DROPPED-unset}" "$ADDED"; echo`, "sh", "", "a b", "not UTF-8: \xff")
	rig.Equal(t, "what the command got", s.line(), "[][a b][not UTF-8: \xff][kept][unset][added]")
}

func TestTheTreeHasEndedByTheTimeOfTheReport(t *testing.T) {
	for name, c := range map[string]struct {
		end  func(s *testShim)
		want report
	}{
		"the command exits":     {func(s *testShim) { s.send(controlMsg{Signal: int(syscall.SIGUSR1)}) }, report{Status: 5}},
		"run asks":              {func(s *testShim) { s.send(controlMsg{End: true}) }, report{Status: 143, Ended: true}},
		"the shim is signalled": {func(s *testShim) { _ = s.cmd.Process.Signal(syscall.SIGTERM) }, report{Status: 143, Ended: true}},
	} {
		t.Run(name, func(t *testing.T) {
			s := startScript(t, startMsg{}, `trap 'exit 5' USR1; setsid sh -c 'echo $$; exec sleep 600' & wait`)
			daemon := s.pid()
			c.end(s)
			rig.Equal(t, "the report", s.report(), c.want)
			rig.Equal(t, "whether the daemon runs", rig.Alive(daemon), false)
		})
	}
}

func TestTheTreeEndsWhenRunHasGone(t *testing.T) {
	s := startScript(t, startMsg{}, `sleep 600 & echo $!; wait`)
	child := s.pid()
	rig.Check(t, s.Close())
	rig.AwaitGone(t, child)
}

func TestASignalToRunsWholeGroupIsNotSentAgain(t *testing.T) {
	s := startScript(t, startMsg{}, `trap 'exit 1' USR1; trap 'exit 2' USR2; sleep 600 & echo ready; wait`)
	s.line()
	s.send(controlMsg{Signal: int(syscall.SIGUSR1), Group: true})
	s.send(controlMsg{Signal: int(syscall.SIGUSR2)})
	rig.Equal(t, "the report", s.report(), report{Status: 2})
}

func TestChromiumIsClosedWithTheSignalThatSavesItsCookies(t *testing.T) {
	for _, m := range []controlMsg{{End: true}, {Signal: int(syscall.SIGTERM)}} {
		s := startScript(t, startMsg{Chromium: true}, `trap 'exit 0' HUP; sleep 600 & echo ready; wait`)
		s.line()
		s.send(m)
		rig.Equal(t, "the report", s.report(), report{Ended: m.End})
	}
}

func TestADetachedCommandIsLoggedUntilItsLastProcessExits(t *testing.T) {
	log := filepath.Join(t.TempDir(), "log")
	s := startScript(t, startMsg{Log: log}, `echo first; (while kill -0 $$ 2>/dev/null; do :; done; echo second >&2) &`)
	rig.Equal(t, "the report", s.report(), report{})
	rig.Check(t, s.cmd.Wait())
	rig.Equal(t, "the log", read(t, log), "first\nsecond\n")
}

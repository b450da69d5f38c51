//go:build linux

package e2e

import (
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"testing"

	"github.com/offstage-dev/offstage/internal/testing/rig"
)

// newRig makes a parallel test's rig, given the programs that the test needs.
func newRig(t *testing.T, needs ...string) *rig.Rig {
	t.Helper()
	t.Parallel()
	for _, program := range needs {
		rig.Need(t, program)
	}
	return rig.New(t)
}

// slow skips a test under make quick.
func slow(t *testing.T) {
	t.Helper()
	if testing.Short() {
		t.Skip("slow")
	}
}

// tenant is a run whose command has started, and keeps running until its input is closed.
type tenant struct {
	*rig.Process
	command int // the command's pid
	lease   int64
	slot    int
	env     map[string]string
}

// startTenant returns once the run's command has started and its desktop, which may start later, is ready.
func startTenant(t *testing.T, r *rig.Rig, flags ...any) tenant {
	t.Helper()
	n := awaitTenant(t, queueTenant(r, flags...))
	if n.env["DISPLAY"] != "" {
		c := r.Client()
		rig.Check(t, errors.Join(c.Call(r.Context(), "ready", map[string]int64{"lease": n.lease}, nil), c.Close()))
	}
	return n
}

var tenantVariables = []string{"OFFSTAGE_LEASE", "OFFSTAGE_SLOT", "OFFSTAGE_DIR", "DISPLAY", "XAUTHORITY", "PORT"}

// queueTenant is like startTenant, but does not wait for the command to start. It is for a run that has to queue.
func queueTenant(r *rig.Rig, flags ...any) *rig.Process {
	return r.Start("offstage", slices.Concat([]any{"run"}, flags, []any{"--", "fixture", "linger", tenantVariables})...)
}

func awaitTenant(t *testing.T, run *rig.Process) tenant {
	t.Helper()
	n := tenant{Process: run, command: run.Number(), env: map[string]string{}}
	for _, name := range tenantVariables {
		n.env[name] = run.Line()
	}
	n.lease, n.slot = int64(number(t, n.env["OFFSTAGE_LEASE"])), number(t, n.env["OFFSTAGE_SLOT"])
	return n
}

// finish lets the command exit, and checks that the run ends normally.
func (n tenant) finish() {
	_ = n.Stdin.Close()
	n.Exits(0)
}

func number(t *testing.T, text string) int {
	t.Helper()
	n, err := strconv.Atoi(strings.TrimSpace(text))
	rig.Check(t, err)
	return n
}

// startGroup starts a program as the leader of a new process group, as a shell starts a job.
func startGroup(r *rig.Rig, program string, args ...any) *rig.Process {
	cmd := r.Command(program, args...)
	cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	return r.Launch(cmd)
}

// matching lists the rig's processes whose command line matches a regular expression.
func matching(r *rig.Rig, pattern string) []int {
	all, re := r.Processes(), regexp.MustCompile(pattern)
	maps.DeleteFunc(all, func(_ int, command string) bool { return !re.MatchString(command) })
	return slices.Sorted(maps.Keys(all))
}

// server returns the pid of a display's X server.
func server(t *testing.T, r *rig.Rig, display string) int {
	t.Helper()
	pids := matching(r, `^\S*Xvfb `+display+` `)
	rig.Equal(t, "the number of servers for "+display, len(pids), 1)
	return pids[0]
}

// statusOf returns a field of /proc/PID/status, or "" if the process has gone.
func statusOf(pid int, field string) string {
	text, _ := os.ReadFile(fmt.Sprintf("/proc/%d/status", pid))
	_, rest, _ := strings.Cut(string(text), "\n"+field+":\t")
	value, _, _ := strings.Cut(rest, "\n")
	return value
}

func stopped(pid int) bool { return strings.HasPrefix(statusOf(pid, "State"), "T") }

func children(pid int) (pids []int) {
	entries, _ := filepath.Glob("/proc/[0-9]*")
	for _, entry := range entries {
		if other, _ := strconv.Atoi(filepath.Base(entry)); statusOf(other, "PPid") == strconv.Itoa(pid) {
			pids = append(pids, other)
		}
	}
	return pids
}

func exists(path string) bool {
	_, err := os.Lstat(path)
	return err == nil
}

// unshare returns unshare's flags for being root in new namespaces of the given kinds.
func unshare(t *testing.T, r *rig.Rig, kinds ...string) []string {
	t.Helper()
	flags := append([]string{"--user", "--map-root-user"}, kinds...)
	if result := r.Run(rig.Need(t, "unshare"), flags, "true"); result.Code != 0 {
		rig.Lacks(t, "this user may not make namespaces: "+result.Stderr)
	}
	return flags
}

func pipe(t *testing.T) (read, write *os.File) {
	t.Helper()
	read, write, err := os.Pipe()
	rig.Check(t, err)
	t.Cleanup(func() { _, _ = read.Close(), write.Close() })
	return read, write
}

// start starts a broker with the usual settings.
func start(r *rig.Rig) *rig.Rig {
	r.Broker()
	return r
}

// Package rig is the harness for end-to-end tests, which run the built programs as a user would.
//
//	func TestMain(m *testing.M) { rig.Main(m) }
//
//	func TestSomething(t *testing.T) {
//		t.Parallel()
//		r := rig.New(t)
//		r.Broker("--max", 1)
//		holder := r.Start("offstage", "run", "--", "fixture", "linger")
//		...
//	}
//
// Helpers fail the test themselves, so call them only from the test's own goroutine.
package rig

import (
	"maps"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"
)

// Rig is an isolated environment for one test: a home folder, variables and ports that no other test shares.
type Rig struct {
	Home string // OFFSTAGE_HOME
	Dir  string // the empty folder in which commands start
	Pipe string // the full path of the home's default pipe
	// FirstPort and LastPort bound the range in OFFSTAGE_PORTS.
	FirstPort, LastPort int

	t     testing.TB
	root  string        // the parent of all the rig's folders; its path identifies the rig's processes
	grace time.Duration // how long the rig's processes have to exit when the test ends

	mu  sync.Mutex
	env map[string]string
}

// New makes a rig. When the test ends its broker is stopped, and the test fails
// if a process is left or a program reported a data race.
func New(t testing.TB) *Rig {
	t.Helper()
	if binDir == "" {
		t.Fatal("rig.New needs a TestMain that calls rig.Main")
	}
	dependOnSources()
	root, err := os.MkdirTemp("", "rig") // t.TempDir is too long for the sockets inside
	Check(t, err)
	r := &Rig{t: t, root: root, grace: Timeout, Home: filepath.Join(root, "home"), Dir: filepath.Join(root, "work"), env: map[string]string{}}
	r.FirstPort, r.LastPort = claimPorts(t)
	t.Cleanup(r.close)
	for _, dir := range []string{"home", "work", "user", "tmp", "output", "races"} {
		Check(t, os.Mkdir(filepath.Join(root, dir), 0o700))
	}
	r.Setenv("PATH", binDir+string(os.PathListSeparator)+os.Getenv("PATH"))
	r.Setenv("OFFSTAGE_HOME", r.Home)
	r.Setenv("OFFSTAGE_PORTS", r.Ports())
	r.Setenv("GORACE", "atexit_sleep_ms=0 log_path="+filepath.Join(root, "races", "report"))
	r.setPlatformEnv(filepath.Join(root, "user"), filepath.Join(root, "tmp"))
	return r
}

// Setenv sets a variable for the commands that follow.
func (r *Rig) Setenv(name, value string) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.env[name] = value
}

// Unsetenv removes a variable for the commands that follow.
func (r *Rig) Unsetenv(name string) {
	r.mu.Lock()
	defer r.mu.Unlock()
	delete(r.env, name)
}

// Getenv returns one of the rig's variables.
func (r *Rig) Getenv(name string) string {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.env[name]
}

// Env returns the rig's environment, with the variables in extra added or overridden. A typical extra is a grant's Env.
func (r *Rig) Env(extra map[string]string) (env []string) {
	r.mu.Lock()
	all := maps.Clone(r.env)
	r.mu.Unlock()
	maps.Copy(all, extra)
	for _, name := range slices.Sorted(maps.Keys(all)) {
		env = append(env, name+"="+all[name])
	}
	return env
}

// Write creates an executable file, and returns its path. A relative path is under Dir.
func (r *Rig) Write(path, content string) string {
	r.t.Helper()
	path = r.path(path)
	Check(r.t, os.MkdirAll(filepath.Dir(path), 0o700))
	Check(r.t, writeProgram(path, []byte(content)))
	return path
}

// Read returns a file's text, or "" if there is none. A relative path is under Dir.
func (r *Rig) Read(path string) string {
	content, _ := os.ReadFile(r.path(path))
	return string(content)
}

func (r *Rig) path(path string) string {
	if filepath.IsAbs(path) {
		return path
	}
	return filepath.Join(r.Dir, path)
}

// Log returns what the brokers have written to the default log.
func (r *Rig) Log() string { return r.Read(filepath.Join(r.Home, logName)) }

// Processes returns the command line of every live process of the rig, by pid.
func (r *Rig) Processes() map[int]string { return r.processes() }

func (r *Rig) close() {
	var left map[int]string
	// The stop is repeated because a client that was killed may have been starting a broker.
	if !within(r.grace, func() bool { r.stopBroker(); left = r.processes(); return len(left) == 0 }) {
		for pid, command := range left {
			r.t.Errorf("process %d was left behind: %s", pid, command)
			Kill(pid)
		}
	}
	reports, _ := filepath.Glob(filepath.Join(r.root, "races", "*"))
	for _, report := range reports {
		r.t.Errorf("a program reported a data race:\n%s", r.Read(report))
	}
	if r.t.Failed() {
		r.t.Logf("the broker's log:\n%s", tail(connectionLogLines.ReplaceAllString(r.Log(), "")))
	}
	if err := removeAll(r.root); err != nil {
		r.t.Errorf("cannot remove the rig's folder: %v", err)
	}
}

// connectionLogLines matches the log lines about connections. A waiting test connects repeatedly, so these lines would
// crowd everything else out of a failure report.
var connectionLogLines = regexp.MustCompile(`(?m)^.*\] connection \d+ .*\n`)

// tail returns the end of text, short enough to show in a failure message.
func tail(text string) string {
	lines := strings.SplitAfter(text[max(0, len(text)-16<<10):], "\n")
	return strings.Join(lines[max(0, len(lines)-80):], "")
}

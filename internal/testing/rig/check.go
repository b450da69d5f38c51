package rig

import (
	"os"
	"os/exec"
	"reflect"
	"regexp"
	"testing"
	"time"
)

// Timeout is the timeout for everything that a test waits for. It allows for a heavily loaded machine, where a start of
// Firefox alone can take over half a minute.
const Timeout = 2 * time.Minute

// Await waits until done returns true. On a timeout it fails the test with "gave up waiting for", followed by what.
func Await(t testing.TB, what string, done func() bool) {
	t.Helper()
	if !eventually(done) {
		t.Fatalf("gave up waiting for %s", what)
	}
}

func eventually(done func() bool) bool { return within(Timeout, done) }

func within(timeout time.Duration, done func() bool) bool {
	deadline := time.Now().Add(timeout)
	for pause := time.Millisecond; !done(); pause = min(2*pause, 50*time.Millisecond) {
		if time.Now().After(deadline) {
			return false
		}
		time.Sleep(pause)
	}
	return true
}

// AwaitGone waits until each process has ended.
func AwaitGone(t testing.TB, pids ...int) {
	t.Helper()
	for _, pid := range pids {
		if !eventually(func() bool { return !Alive(pid) }) {
			t.Fatalf("gave up waiting for process %d to end", pid)
		}
	}
}

// Kill forcibly kills a process. Use it only on processes that the test caused to start.
func Kill(pid int) {
	if p, err := os.FindProcess(pid); err == nil {
		_ = p.Kill()
		_ = p.Release()
	}
}

// Need returns the path of a program that the test requires. It calls Lacks if the program is not installed.
func Need(t testing.TB, program string) string {
	t.Helper()
	path, err := exec.LookPath(program)
	if err != nil {
		Lacks(t, program+" is not installed; make deps installs it")
	}
	return path
}

// Lacks ends a test that this machine cannot run. In CI that is a failure, elsewhere a skip.
func Lacks(t testing.TB, why string) {
	t.Helper()
	if os.Getenv("CI") != "" {
		t.Fatal(why)
	}
	t.Skip(why)
}

// Check ends the test if err is not nil.
func Check(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// Equal ends the test unless got is deeply equal to want.
func Equal[T any](t testing.TB, what string, got, want T) {
	t.Helper()
	if !reflect.DeepEqual(got, want) {
		t.Fatalf("%s:\n got %#v\nwant %#v", what, got, want)
	}
}

// Match ends the test unless text matches a regular expression, and returns the match and its groups.
func Match(t testing.TB, text, pattern string) []string {
	t.Helper()
	match := regexp.MustCompile(pattern).FindStringSubmatch(text)
	if match == nil {
		t.Fatalf("nothing matches %#q in:\n%s", pattern, tail(text))
	}
	return match
}

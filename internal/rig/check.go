package rig

import (
	"os"
	"os/exec"
	"reflect"
	"regexp"
	"testing"
	"time"
)

// Patience is how long anything may take on a loaded machine before a test gives up on it.
const Patience = time.Minute

// Await waits until done is true. What finishes the sentence "gave up waiting for".
func Await(t testing.TB, what string, done func() bool) {
	t.Helper()
	if !eventually(done) {
		t.Fatalf("gave up waiting for %s", what)
	}
}

func eventually(done func() bool) bool { return within(Patience, done) }

func within(patience time.Duration, done func() bool) bool {
	deadline := time.Now().Add(patience)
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

// Kill ends a process that the test caused to start, and gives it no say.
func Kill(pid int) {
	if p, err := os.FindProcess(pid); err == nil {
		_ = p.Kill()
		_ = p.Release()
	}
}

// Need returns the path of a program that the test cannot do without.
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

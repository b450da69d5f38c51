package logfile

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
)

func read(t *testing.T, path string) string {
	t.Helper()
	text, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	return string(text)
}

func TestALineStaysOneLine(t *testing.T) {
	path := filepath.Join(t.TempDir(), "log")
	l := Open(path, false)
	l.Printf("tag %s", "José\nforged\x1b[2J")
	l.Close()
	l.Printf("too late")
	want := fmt.Sprintf(`^\d{4}-\d\d-\d\d \d\d:\d\d:\d\d \[%d\] tag José\\nforged\\x1b\[2J\n$`, os.Getpid())
	if got := read(t, path); !regexp.MustCompile(want).MatchString(got) {
		t.Errorf("got %q, want a match for %s", got, want)
	}
}

func TestCutOverComesBeforeAWriteThatFindsOverAMegabyte(t *testing.T) {
	path := filepath.Join(t.TempDir(), "log")
	if err := errors.Join(os.WriteFile(path, make([]byte, 1<<20), 0o600), os.WriteFile(path+".1", []byte("older"), 0o600)); err != nil {
		t.Fatal(err)
	}
	l := Open(path, false)
	l.Printf("fits")
	l.Printf("does not")
	l.Close()
	if old := read(t, path+".1"); len(old) <= 1<<20 || !strings.HasSuffix(old, "] fits\n") {
		t.Errorf("the old log has %d bytes, and does not end with the line that filled it", len(old))
	}
	if got := read(t, path); strings.Count(got, "\n") != 1 || !strings.HasSuffix(got, "] does not\n") {
		t.Errorf("the new log is %.100q", got)
	}
}

func TestAnUnwritableLogSaysWhyAndTriesAgain(t *testing.T) {
	dir := filepath.Join(t.TempDir(), "missing")
	l := Open(filepath.Join(dir, "log"), false)
	if err := l.Err(); !errors.Is(err, fs.ErrNotExist) {
		t.Errorf("got %v, want a missing folder", err)
	}
	if err := os.Mkdir(dir, 0o700); err != nil {
		t.Fatal(err)
	}
	l.Printf("at last")
	l.Close()
	if got := read(t, filepath.Join(dir, "log")); l.Err() != nil || !strings.HasSuffix(got, "] at last\n") {
		t.Errorf("got %q and %v", got, l.Err())
	}
}

func TestTheZeroLogDiscards(t *testing.T) {
	var l Log
	l.Printf("nothing")
	l.Close()
	if err := l.Err(); err != nil {
		t.Error(err)
	}
}

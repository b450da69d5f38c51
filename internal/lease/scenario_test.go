package lease_test

import (
	"flag"
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/rogpeppe/go-internal/diff"

	"github.com/offstage-dev/offstage/internal/lease"
)

var update = flag.Bool("update", false, "rewrite the scenarios' output")

// TestScenarios replays each file under testdata. Each line is a comment, a command (see commands) or, if it is
// indented, the expected output of the command above it.
func TestScenarios(t *testing.T) {
	files, err := filepath.Glob("testdata/*/*.txt")
	if err != nil || len(files) == 0 {
		t.Fatalf("no scenarios: %v", err)
	}
	for _, file := range files {
		name := filepath.Base(filepath.Dir(file)) + "/" + strings.TrimSuffix(filepath.Base(file), ".txt")
		t.Run(name, func(t *testing.T) {
			text, err := os.ReadFile(file)
			if err != nil {
				t.Fatal(err)
			}
			want := strings.ReplaceAll(string(text), "\r\n", "\n")
			switch got := replay(t, want); {
			case got == want:
			case *update:
				if err := os.WriteFile(file, []byte(got), 0o600); err != nil {
					t.Fatal(err)
				}
			default:
				t.Errorf("if this change is meant, run go test with -update:\n%s", diff.Diff(file, []byte(want), "now", []byte(got)))
			}
		})
	}
}

func replay(t *testing.T, script string) string {
	w := newWorld(t)
	for line := range strings.Lines(script) {
		if strings.HasPrefix(line, " ") {
			continue
		}
		w.out.WriteString(line)
		words := strings.Fields(line)
		if len(words) == 0 || strings.HasPrefix(line, "#") {
			continue
		}
		command := commands[words[0]]
		if command == nil {
			t.Fatalf("unknown command: %s", line)
		}
		if w.machine == nil && words[0] != "config" {
			w.boot()
		}
		a := parseArgs(t, words[1:])
		var as string
		option(a, "as", &as)
		w.caller = w.callers[as]
		option(a, "only", &w.caller.Only)
		command(w, a)
		w.caller = lease.Caller{}
		if len(a.options) > 0 {
			t.Fatalf("unknown options %v: %s", a.options, line)
		}
		w.settle()
	}
	return w.out.String()
}

// args holds a command's words and its name=value options. Reading an option removes it.
type args struct {
	t       *testing.T
	words   []string
	options map[string]string
}

func parseArgs(t *testing.T, words []string) args {
	a := args{t: t, options: map[string]string{}}
	for _, word := range words {
		if name, value, ok := strings.Cut(word, "="); ok {
			a.options[name] = value
		} else if name, ok := strings.CutPrefix(word, "+"); ok {
			a.options[name] = "true"
		} else {
			a.words = append(a.words, word)
		}
	}
	return a
}

// option stores the named option in into if it was given, and reports whether it was.
func option[T any](a args, name string, into *T) bool {
	value, given := a.options[name]
	if given {
		delete(a.options, name)
		*into = parse[T](a, value)
	}
	return given
}

func word[T any](a args, i int) T { return parse[T](a, a.words[i]) }

func parse[T any](a args, s string) (value T) {
	var err error
	switch into := any(&value).(type) {
	case *time.Duration:
		*into, err = time.ParseDuration(s)
	case *string:
		*into, err = strconv.Unquote(`"` + s + `"`)
	default:
		_, err = fmt.Sscan(s, into)
	}
	if err != nil {
		a.t.Fatalf("%q: %v", s, err)
	}
	return value
}

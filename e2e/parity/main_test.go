//go:build linux

// Package parity compares a lease with the tool that it replaces. Each scenario runs twice, once on a lease and
// once the stock way: Playwright's or Puppeteer's launch, ChromeDriver's own browser, or Debian's xvfb-run.
package parity

import (
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/offstage-dev/offstage/internal/testing/rig"
)

func TestMain(m *testing.M) { rig.Main(m) }

// observations are what one run of a scenario saw, by name.
type observations map[string]string

// parse reads a scenario's output, in which each observation is a line of the form "name: value".
func parse(t *testing.T, output string) observations {
	t.Helper()
	seen := observations{}
	for line := range strings.Lines(output) {
		if name, value, ok := strings.Cut(strings.TrimSpace(line), ": "); ok {
			if _, repeated := seen[name]; repeated {
				t.Fatalf("the scenario reported %q twice:\n%s", name, output)
			}
			seen[name] = value
		}
	}
	if len(seen) == 0 {
		t.Fatalf("the scenario reported nothing:\n%s", output)
	}
	return seen
}

// differences names the observations that are known to differ. Each value is a phrase from the row of
// docs/differences.md that tells users about it.
type differences map[string]string

// compare fails the test unless the two runs saw the same, apart from the known differences.
// A known difference that has gone fails the test too, so that the manual stays true.
func compare(t *testing.T, stock, leased observations, known differences) {
	t.Helper()
	manual, err := os.ReadFile(filepath.Join(rig.Root(), "docs", "differences.md"))
	rig.Check(t, err)
	for name, phrase := range known {
		if !strings.Contains(string(manual), phrase) {
			t.Errorf("%s is a known difference, but docs/differences.md does not say %q", name, phrase)
		}
	}
	all := maps.Clone(stock)
	maps.Copy(all, leased)
	maps.Copy(all, known)
	for _, name := range slices.Sorted(maps.Keys(all)) {
		_, expected := known[name]
		if same := stock[name] == leased[name]; same && expected {
			t.Errorf("%s is listed as a difference, but both runs saw %q", name, stock[name])
		} else if !same && !expected {
			t.Errorf("%s differs:\n stock: %s\nleased: %s", name, stock[name], leased[name])
		}
	}
}

// expect fails the test unless a run saw the given values. It guards against two runs that match because both failed.
func expect(t *testing.T, seen, want observations) {
	t.Helper()
	for _, name := range slices.Sorted(maps.Keys(want)) {
		if seen[name] != want[name] {
			t.Errorf("%s:\n got %s\nwant %s", name, seen[name], want[name])
		}
	}
}

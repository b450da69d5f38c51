package run

import (
	"slices"
	"strings"
	"testing"
)

func TestTheEndOfALogIsShortAndSafeToPrint(t *testing.T) {
	got := lastLines("\x1b[2J\x1b[1;31mError\x1b[0m\r\n\n\tat main\x07\x1b]0;title\x07\n10%\r20%\n\xff\u009b")
	if want := []string{"Error", `    at main\a\x1b]0;title\a`, "10%", "20%", "\ufffd" + `\u009b`}; !slices.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
	got = lastLines(strings.Repeat("old\n", 100) + strings.Repeat("x", 10_000))
	if last := []rune(got[len(got)-1]); len(got) != tailLines || len(last) != tailLineLength {
		t.Errorf("got %d lines, the last of %d characters", len(got), len(last))
	}
}

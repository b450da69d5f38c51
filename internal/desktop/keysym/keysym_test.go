package keysym

import (
	"slices"
	"testing"
)

func TestChordsAreReadAsPeopleWriteThem(t *testing.T) {
	for written, want := range map[string]Chord{
		"a": {'a'}, "A": {'A'}, "f": {'f'}, "_": {'_'}, "+": {'+'}, "é": {0xe9}, "ж": {0x1000436},
		"Ctrl+S": {Control, 's'}, "ctrl+shift+s": {Control, Shift, 's'}, "ctrl++": {Control, '+'}, "ctrl+plus": {Control, '+'},
		"Return": {Return}, "Page_Down": {0xff56}, "alt+F4": {Alt, 0xffc1}, "f24": {0xffd5}, "super": {Super},
	} {
		if got, err := parseChord(written); err != nil || !slices.Equal(got, want) {
			t.Errorf("%q is %x, %v; want %x", written, got, err, want)
		}
	}
	for _, written := range []string{"", "ctrl+", "++", "+a", "a+b", "f0", "f25", "foo", "ab", "\x1b", "\xff"} {
		if got, err := parseChord(written); err == nil {
			t.Errorf("%q is accepted, as %x", written, got)
		}
	}
}

func TestEveryKindOfLineEndingIsOneReturn(t *testing.T) {
	got, err := OfText("a\r\nb\rc\n\n")
	if want := []Sym{'a', Return, 'b', Return, 'c', Return, Return}; err != nil || !slices.Equal(got, want) {
		t.Errorf("got %x, %v; want %x", got, err, want)
	}
}

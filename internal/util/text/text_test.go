package text

import "testing"

func TestSafe(t *testing.T) {
	for in, want := range map[string]string{
		`Work (José) C:\x "q"`: `Work (José) C:\x "q"`,
		"a\nb\tc\r":            `a\nb\tc\r`,
		"\x1b[2J\u009b":        `\x1b[2J\u009b`,
		"\u202egnp.exe":        `\u202egnp.exe`,
		"bad\xff":              "bad\ufffd",
	} {
		if got := Safe(in); got != want || Safe(got) != want {
			t.Errorf("Safe(%q) = %q, want %q", in, got, want)
		}
	}
}

func TestClipCountsCharacters(t *testing.T) {
	if got := Clip("ééé", 3); got != "ééé" {
		t.Errorf("got %q", got)
	}
	if got := Clip("éééé", 3); got != "éé…" {
		t.Errorf("got %q", got)
	}
}

func TestAbridgeKeepsBothEnds(t *testing.T) {
	for n, want := range map[int]string{1: "…", 4: "áb…f", 5: "áb…éf", 6: "ábcdéf"} {
		if got := Abridge("ábcdéf", n); got != want {
			t.Errorf("in %d characters: got %q, want %q", n, got, want)
		}
	}
}

package web

import "testing"

func TestNamesThatLookAlikeAreDisplayedDifferently(t *testing.T) {
	for name, want := range map[string]string{
		"work": "work", "my wörk": "my wörk", "work ": `"work "`, " ": `" "`, "wo\u200brk": `"wo\u200brk"`, "my\u00a0work": `"my\u00a0work"`,
		"a\nb": `"a\nb"`, "\u202ework": `"\u202ework"`, "": "",
	} {
		if got := displayName(name); got != want {
			t.Errorf("%+q is displayed as %s, want %s", name, got, want)
		}
	}
}

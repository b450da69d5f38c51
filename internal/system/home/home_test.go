package home

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
)

func ownHome(t *testing.T) string {
	dir := t.TempDir()
	t.Setenv("OFFSTAGE_HOME", dir)
	t.Setenv("OFFSTAGE_PIPE", "")
	return dir
}

func mustLocate(t *testing.T, pipe string) Paths {
	t.Helper()
	p, err := Locate(pipe)
	if err != nil {
		t.Fatal(err)
	}
	return p
}

func writeConfig(t *testing.T, text string) {
	t.Helper()
	if err := os.WriteFile(mustLocate(t, "").Config, []byte(text), 0o600); err != nil {
		t.Fatal(err)
	}
}

func TestHomeHoldsEverything(t *testing.T) {
	dir := ownHome(t)
	p := mustLocate(t, "")
	for _, path := range []string{p.Runtime, p.State, p.Data, filepath.Dir(p.Config), filepath.Dir(p.Log)} {
		if path != dir {
			t.Errorf("got %s, want %s", path, dir)
		}
	}
	if files, _ := os.ReadDir(dir); len(files) > 0 {
		t.Errorf("Locate made %v", files)
	}
}

func TestPipesShareNoState(t *testing.T) {
	ownHome(t)
	usual, one, two := mustLocate(t, ""), mustLocate(t, "one"), mustLocate(t, "two")
	for _, other := range []Paths{usual, two} {
		if one.Runtime == other.Runtime || one.State == other.State || one.Data == other.Data || one.Config != other.Config {
			t.Errorf("these should share only the config and the log:\n%+v\n%+v", one, other)
		}
	}
	for _, p := range []Paths{usual, one} {
		if again := mustLocate(t, p.Pipe); again != p {
			t.Errorf("a pipe's full name leads to\n%+v, not\n%+v", again, p)
		}
	}
}

func TestFlagBeatsVariableBeatsConfig(t *testing.T) {
	ownHome(t)
	want := func(flag, name string) {
		t.Helper()
		if got := mustLocate(t, flag).Pipe; !strings.Contains(got, name) {
			t.Errorf("got %s, want %s", got, name)
		}
	}
	writeConfig(t, `pipe = "from-config"`)
	want("", "from-config")
	t.Setenv("OFFSTAGE_PIPE", "from-variable")
	want("", "from-variable")
	want("from-flag", "from-flag")
}

func TestConfigIsReadHoweverItWasSaved(t *testing.T) {
	ownHome(t)
	for _, saved := range []string{"a=1", "\xef\xbb\xbfa=1", "\xff\xfea\x00=\x001\x00", "\xfe\xff\x00a\x00=\x001"} {
		writeConfig(t, saved)
		if got, err := mustLocate(t, "").ReadConfig(); string(got) != "a=1" || err != nil {
			t.Errorf("%q was read as %q, %v", saved, got, err)
		}
	}
}

func TestConfigIsBounded(t *testing.T) {
	ownHome(t)
	for size, refused := range map[int]bool{maxText: false, maxText + 1: true} {
		writeConfig(t, strings.Repeat("#", size))
		if _, err := mustLocate(t, "").ReadConfig(); (err != nil) != refused {
			t.Errorf("%d bytes: %v", size, err)
		}
	}
}

func TestAHomeThatCannotBeMadeNamesTheFix(t *testing.T) {
	ownHome(t)
	writeConfig(t, "")
	t.Setenv("OFFSTAGE_HOME", filepath.Join(mustLocate(t, "").Config, "under a file"))
	if err := mustLocate(t, "").Make(); err == nil || !strings.Contains(err.Error(), "set OFFSTAGE_HOME") {
		t.Errorf("got %v", err)
	}
}

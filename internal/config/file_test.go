package config

import (
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"testing"

	"github.com/offstage-dev/offstage/internal/system/home"
)

func readText(t *testing.T, text string) (Values, presets, error) {
	t.Helper()
	paths := home.Paths{Config: filepath.Join(t.TempDir(), "config.toml")}
	if err := os.WriteFile(paths.Config, []byte(text), 0o600); err != nil {
		t.Fatal(err)
	}
	return readFile(paths)
}

func TestAWindowsPathInDoubleQuotesIsExplained(t *testing.T) {
	for text, want := range map[string]string{
		`browser-path = "C:\Program Files\x"`:    `line 1: .*"C:\\Program Files.*backslash.*single quotes`,
		`log = "C:\Users\me\a.log"`:              `line 1: .*backslash.*single quotes`,
		`log = "logs\"`:                          `line 1: .*backslash.*single quotes`,
		`browser-arg = ['a', "b", "--c=C:\d"]`:   `line 1: .*backslash.*single quotes`,
		"\n" + `log = "C:\temp\new.log"`:         `line 2: log has \\t in it: .*single quotes`,
		`log = "C:\x64"`:                         `log has \\x in it`,
		`log = """\\server\files"""`:             `log has \\f in it`,
		`browser-arg = ["a", "--b=C:\bin"]`:      `browser-arg has \\b in it`,
		`log = C:\temp`:                          `need quotes`,
		`idle-ttl = 5m # was "C:\Program Files"`: `need quotes`,
	} {
		if _, _, err := readText(t, text); err == nil || !regexp.MustCompile(want).MatchString(err.Error()) {
			t.Errorf("%s: got %v, want a match for %s", text, err, want)
		}
	}
}

func TestBackslashesThatAreMeantAreKept(t *testing.T) {
	values, _, err := readText(t, `browser-arg = ['--a=C:\temp\new', "--b=C:\\temp\\new", "--c=\"\u00e9\""] # "C:\temp"`)
	if want := []string{`--a=C:\temp\new`, `--b=C:\temp\new`, `--c="é"`}; err != nil || !slices.Equal(values["browser-arg"], want) {
		t.Errorf("got %q and %v, want %q", values, err, want)
	}
}

func TestEveryPathExpandsATilde(t *testing.T) {
	dir := t.TempDir()
	t.Setenv("HOME", dir)
	t.Setenv("USERPROFILE", dir)
	want := filepath.Join(dir, "x")
	for _, o := range settings {
		if o.value != "FILE" {
			continue
		}
		if values, _, err := readText(t, o.name+` = "~/x"`); err != nil || values[o.name][0] != want {
			t.Errorf("%s in config.toml is %q (error: %v), want %s", o.name, values[o.name], err, want)
		}
		t.Setenv(o.variable(), "~/x")
		if given, err := WithVariables(Values{}); err != nil || given.Variables[o.name][0] != want {
			t.Errorf("%s is %q (error: %v), want %s", o.variable(), given.Variables[o.name], err, want)
		}
	}
	_, named, err := readText(t, "[preset.p]\nbrowser-path = '~/x'\nextensions = ['~', '~no-such-user']")
	if p := named["p"]; err != nil || p.Path != want || p.Extensions[0] != dir || filepath.Base(p.Extensions[1]) != "~no-such-user" {
		t.Errorf("the preset is %+v (error: %v)", p, err)
	}
}

package config

import (
	"path/filepath"
	"reflect"
	"regexp"
	"testing"

	"github.com/offstage-dev/offstage/internal/browser/spec"
)

func TestEverySpellingOfAPresetReadsTheSame(t *testing.T) {
	for _, text := range []string{
		"max = 2\n[preset.shop]\nbrowser-path = 'edge'\nbrowser-arg = ['--a', '--b']\n",
		"max = 2\n[preset]\nshop = { browser-path = 'edge', browser-arg = ['--a', '--b'] }\n",
		"preset.shop.browser-path = 'edge'\nmax = 2\npreset.\"shop\".browser-arg = ['--a', '--b']\n",
		"\ufeffmax = 2\r\n[ preset.shop ] # the shop\r\nbrowser-path = \"edge\"\r\nbrowser-arg = [\r\n'--a',\r\n'--b',\r\n]\r\n",
	} {
		values, got, err := readText(t, text)
		want := presets{"shop": spec.Preset{Path: "edge", Args: []string{"--a", "--b"}}}
		if err != nil || !reflect.DeepEqual(got, want) || !reflect.DeepEqual(values, Values{"max": {"2"}}) {
			t.Errorf("%q: got %v, %v and %v", text, values, got, err)
		}
	}
}

func TestAPresetsFoldersAreRelativeToTheFile(t *testing.T) {
	_, got, err := readText(t, "[preset.empty]\n[preset.a]\nextensions = 'blocker'\n")
	if _, declared := got["empty"]; err != nil || !declared || len(got["a"].Extensions) != 1 || !filepath.IsAbs(got["a"].Extensions[0]) {
		t.Errorf("got %v and %v", got, err)
	}
}

func TestAMistakeInAPresetNamesItsLine(t *testing.T) {
	for text, want := range map[string]string{
		"[preset.a]\nbrowser-arg = '--x'\nmax = 3": `line 3: preset a has no setting "max".*before the first preset`,
		"[preset.a]\n\nextensions = [1]":           `line 3: the extensions of preset a must be a string or a list`,
		"[preset.a]\nbrowser-path = ['x', 'y']":    `line 2: .*must be one string`,
		"[preset.a]\nbrowser-path = \"C:\\temp\"":  `line 2: browser-path has \\t in it`,
		"[preset.a.b]":                  `line 1: preset a has no setting "b"`,
		"[preset]\nbrowser-arg = '--x'": `line 2: each preset must be a table`,
		"[[preset]]\nname = 'a'":        `line 1: each preset must be a table`,
		"preset = 'a'":                  `line 1: each preset must be a table`,
		"[presets.a]":                   `line 1: .*write \[preset.NAME\]`,
		"[preset.'../a']":               `line 1: the preset's name`,
	} {
		if _, _, err := readText(t, text); err == nil || !regexp.MustCompile(want).MatchString(err.Error()) {
			t.Errorf("%q: got %v, want a match for %s", text, err, want)
		}
	}
}

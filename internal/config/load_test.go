package config

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"golang.org/x/text/encoding/unicode"

	"github.com/offstage-dev/offstage/internal/system/home"
	"github.com/offstage-dev/offstage/internal/testing/rig"
)

func loadText(t *testing.T, text string) (Settings, error) {
	t.Helper()
	paths := home.Paths{Config: filepath.Join(t.TempDir(), "config.toml")}
	rig.Check(t, os.WriteFile(paths.Config, []byte(text), 0o600))
	return Load(paths, Given{})
}

func TestTheFileIsReadHoweverItWasSaved(t *testing.T) {
	const windows = "max = 3\r\nprefix = \"é-\"\r\n"
	utf16, err := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(windows)
	rig.Check(t, err)
	for _, text := range []string{"\ufeff" + windows, utf16, "# mine\n\n\t'max'=\"3\"  # three\nprefix = 'é-'"} {
		s, err := loadText(t, text)
		rig.Check(t, err)
		rig.Equal(t, fmt.Sprintf("the settings from %q", text), []any{s.Rules.Max, s.Rules.Prefix}, []any{3, "é-"})
	}
}

func TestAFaultInTheFileIsNamedWithItsLine(t *testing.T) {
	for text, want := range map[string]string{
		"\nmax = 0":              `config.toml, line 2: max.*1 to 256`,
		"max = 3\nmax = 4":       `config.toml.*max`,
		"max = [3]":              `config.toml, line 1: max`,
		"max: 3":                 `config.toml, line 1`,
		"maximum = 3":            `config.toml, line 1: .*"maximum"`,
		"xvfb_path = 'x'":        `write xvfb-path`,
		"ports = 2000-3000":      `config.toml, line 1.*quotes`,
		"[offstage]\nmax = 3":    `config.toml, line 1: .*"offstage"`,
		"prefix = 'caf\xe9'":     `config.toml, line 1`,
		"prefix = 'open\n":       `config.toml, line 1`,
		strings.Repeat("#", 2e6): `config.toml is over 1 MB`,
	} {
		_, err := loadText(t, text)
		rig.Match(t, fmt.Sprint(err), want)
	}
}

//go:build linux

package e2e

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/offstage-dev/offstage/internal/testing/rig"
	"github.com/offstage-dev/offstage/protocol"
)

func configure(r *rig.Rig, text string) { r.Write(filepath.Join(r.Home, "config.toml"), text) }

func TestAFlagBeatsItsVariableWhichBeatsTheFile(t *testing.T) {
	r := newRig(t)
	configure(r, "max = 3\nprefix = 'file-'\nlog = 'file.log'\n")
	r.Setenv("OFFSTAGE_MAX", "4")
	r.Setenv("OFFSTAGE_PREFIX", "variable-")
	r.Broker("--max", 5)
	b := r.Status().Broker
	rig.Equal(t, "the settings", []any{b.Max, b.Prefix, b.Log}, []any{5, "variable-", filepath.Join(r.Home, "file.log")})
}

// The tests of internal/config have the other faults.
func TestBothProgramsNameAFaultInTheFile(t *testing.T) {
	r := newRig(t)
	for text, want := range map[string]string{
		"\nmax = 0":               `config.toml, line 2: max.*1 to 256`,
		"\"\\u001b[2J\" = 3\x1b[": `config.toml, line 1`,
	} {
		configure(r, text)
		for _, said := range []string{
			r.Exits(2, "offstaged", "start").Stderr,
			r.Exits(125, "offstage", "run", "--no-desktop", "--", "true").Stderr,
		} {
			rig.Match(t, said, want)
			rig.Match(t, said, `^[^\x1b]*$`)
		}
	}
	r.Exits(4, "offstaged", "status")
}

func TestAFaultInTheFileHarmsNoRunningBroker(t *testing.T) {
	r := newRig(t)
	n := startTenant(t, r, "--no-desktop")
	broker := r.Status().Broker.PID
	configure(r, "max = many")
	r.Must("offstage", "run", "--no-desktop", "--", "true")
	rig.Match(t, r.Exits(1, "offstage", "restart").Stderr, `config.toml, line 1`)
	rig.Equal(t, "the broker", r.Status().Broker.PID, broker)
	n.finish()
}

func TestAFaultInAVariableIsNamed(t *testing.T) {
	r := newRig(t)
	r.Setenv("OFFSTAGE_MAX", "many")
	rig.Match(t, r.Exits(125, "offstage", "run", "--", "true").Stderr, `OFFSTAGE_MAX="many".*1 to 256`)
}

func TestBothProgramsHonourPipe(t *testing.T) {
	r := newRig(t)
	t.Cleanup(func() { r.Run("offstaged", "stop", "--pipe", "other") })
	n := startTenant(t, r, "--no-desktop", "--pipe", "other")
	r.Exits(4, "offstaged", "status")
	rig.Equal(t, "the leases", len(rig.Decode[protocol.Status](t, r.Must("offstaged", "status", "--pipe", "other")).Leases), 1)
	n.finish()
}

func TestAFileInTheSocketsPlaceIsLeftAlone(t *testing.T) {
	r := newRig(t)
	r.Write(r.Pipe, "notes")
	rig.Match(t, r.Exits(1, "offstaged", "start").Stderr, `is not a socket`)
	rig.Equal(t, "the file", r.Read(r.Pipe), "notes")
}

func TestAHomeTooLongForASocketAndFullOfOddCharacters(t *testing.T) {
	r := newRig(t, "Xvfb", "xdpyinfo")
	r.Home = filepath.Join(r.Home, "it's 100% é, #1?", strings.Repeat("deep", 30))
	r.Pipe = filepath.Join(r.Home, "offstage.sock")
	r.Setenv("OFFSTAGE_HOME", r.Home)
	r.Must("offstage", "run", "--", "xdpyinfo")
	rig.Equal(t, "the pipe", r.Status().Broker.Pipe, r.Pipe)
}

func TestWithNoHomeFilesGoWhereTheSystemExpects(t *testing.T) {
	r := newRig(t)
	r.Unsetenv("OFFSTAGE_HOME")
	r.Setenv("XDG_RUNTIME_DIR", r.Home)
	r.Pipe = filepath.Join(r.Home, "offstage", "offstage.sock")
	user := r.Getenv("HOME")
	r.Write(filepath.Join(user, ".config", "offstage", "config.toml"), "max = 3")
	r.Must("offstage", "run", "--no-desktop", "--", "true")
	b := r.Status().Broker
	rig.Equal(t, "the settings", []any{b.Max, b.Log}, []any{3, filepath.Join(user, ".local", "state", "offstage", "offstage.log")})
	folder, err := os.Stat(filepath.Dir(r.Pipe))
	rig.Check(t, err)
	rig.Equal(t, "the socket's folder's mode", folder.Mode().Perm(), 0o700)

	r.Unsetenv("XDG_RUNTIME_DIR") // as under cron
	rig.Equal(t, "the broker", rig.Decode[protocol.Status](t, r.Must("offstaged", "status")).Broker.PID, b.PID)
}

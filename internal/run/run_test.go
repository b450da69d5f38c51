package run

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/offstage-dev/offstage/internal/shim"
	"github.com/offstage-dev/offstage/internal/testing/rig"
	"github.com/offstage-dev/offstage/protocol"
)

func TestMain(m *testing.M) {
	shim.Main(Roles) // the tests start this binary as a shim
	m.Run()
}

func read(t *testing.T, path string) string {
	t.Helper()
	content, err := os.ReadFile(path)
	rig.Check(t, err)
	return string(content)
}

func newGrant(t *testing.T, ports ...int) protocol.Grant {
	t.Helper()
	dir := filepath.Join(t.TempDir(), "1")
	rig.Check(t, os.Mkdir(dir, 0o700))
	return protocol.Grant{Lease: 1, Ports: ports, Env: map[string]string{"OFFSTAGE_DIR": dir}}
}

func TestExecGetsTheVariablesOfTheRunThatTookTheLease(t *testing.T) {
	grant := newGrant(t, 5001, 5002)
	ran, err := prepareEnvironment(t.Context(), Options{PortNames: []string{"WEB", "DB"}, PrivateHome: true}, grant)
	rig.Check(t, err)
	rig.Equal(t, "the ports and the home", []string{ran.Set["WEB"], ran.Set["DB"], ran.Set["HOME"]},
		[]string{"5001", "5002", filepath.Join(grant.Env["OFFSTAGE_DIR"], "home")})
	joined, err := prepareEnvironment(t.Context(), Options{Lease: "1"}, grant)
	rig.Check(t, err)
	rig.Equal(t, "exec's variables", joined, ran)
}

func TestANestedOffstageInheritsOnlyTheOptionsThatWereGiven(t *testing.T) {
	inherited := func(o Options) (variables []string) {
		env, err := prepareEnvironment(t.Context(), o, newGrant(t))
		rig.Check(t, err)
		for _, variable := range env.Environ() {
			if strings.HasPrefix(variable, "OFFSTAGE_PIPE=") || strings.HasPrefix(variable, KeepDaemonsVariable) {
				variables = append(variables, variable)
			}
		}
		return variables
	}
	t.Setenv("OFFSTAGE_PIPE", "outer")
	t.Setenv(KeepDaemonsVariable, "true")
	rig.Equal(t, "the variables with neither option", inherited(Options{}), []string{"OFFSTAGE_PIPE=outer"})
	rig.Equal(t, "the variables with both", inherited(Options{Pipe: "inner", KeepDaemons: true}), []string{KeepDaemonsVariable + "=1", "OFFSTAGE_PIPE=inner"})
}

func TestACookieThatCannotBeSeenIsExplained(t *testing.T) {
	grant := newGrant(t)
	grant.Env["XAUTHORITY"] = filepath.Join(t.TempDir(), "missing")
	_, err := prepareEnvironment(t.Context(), Options{}, grant)
	rig.Equal(t, "whether it failed", err != nil, true)
	rig.Match(t, err.Error(), `cannot find the desktop's cookie.*private /tmp`)
}

func TestCheckingACaptureFileChangesNothing(t *testing.T) {
	dir := t.TempDir()
	existing := filepath.Join(dir, "old.png")
	rig.Check(t, os.WriteFile(existing, []byte("kept"), 0o600))
	for path, writable := range map[string]bool{
		existing: true, filepath.Join(dir, "new.png"): true, filepath.Join(dir, "no", "folder.png"): true,
		filepath.Join(existing, "under.png"): false, dir: false,
	} {
		_, err := planCapture(Options{Screenshot: path}, "")
		rig.Equal(t, "whether "+path+" is accepted", err == nil, writable)
	}
	files, err := os.ReadDir(dir)
	rig.Check(t, err)
	rig.Equal(t, "the number of files", len(files), 1)
	rig.Equal(t, "the existing file", read(t, existing), "kept")
}

func TestAFullLogKeepsItsNewestOutputInTwoFiles(t *testing.T) {
	log := &rotatingFile{path: filepath.Join(t.TempDir(), "log")}
	rig.Check(t, log.open())
	defer func() { _ = log.file.Close() }()
	for _, letter := range []string{"a", "b", "c"} {
		_, _ = log.Write([]byte(strings.Repeat(letter, maxLogSize-1)))
		_, _ = log.Write([]byte("\n"))
	}
	old, current := read(t, log.path+".old"), read(t, log.path)
	rig.Equal(t, "the first letters and the sizes", []any{old[:1], len(old), current[:1], len(current)}, []any{"b", maxLogSize, "c", maxLogSize})
}

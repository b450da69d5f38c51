//go:build linux

package install

import (
	"debug/pe"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/offstage-dev/offstage/internal/testing/rig"
)

// hollow returns a clone whose programs are empty, for tests of the packaging alone. Compiling the real programs takes
// minutes for each target.
func hollow(t *testing.T) string {
	t.Parallel()
	dir := clone(t)
	for _, program := range []string{"offstage", "offstaged"} {
		rig.Check(t, os.RemoveAll(filepath.Join(dir, "cmd", program)))
		write(t, filepath.Join(dir, "cmd", program, "main.go"), []byte("package main\n\nfunc main() {}\n"), 0o644)
	}
	runAsDeveloper(t, dir, "git add -A; git commit -qm hollow")
	return dir
}

func TestTheVersionIsTheOneThatGoWouldGive(t *testing.T) {
	dir := hollow(t)
	const commit = "git commit -q --allow-empty -m more"
	seen := map[string]bool{}
	for _, step := range []string{":", "git tag v1.9.0-rc.1", commit, "git tag v1.9.0; git tag v1.9.0-rc.2", commit, "git tag v1.10.0", "touch new"} {
		theirs := runAsDeveloper(t, dir, step+`; CGO_ENABLED=0 go build -trimpath -o bin/ ./cmd/offstage; go version -m bin/offstage | awk '$1 == "mod" { print $3 }'`)
		rig.Equal(t, "the version after "+step, runAsDeveloper(t, dir, "scripts/version.sh"), theirs)
		seen[theirs] = true
	}
	rig.Equal(t, "the different versions", len(seen), 7)
	rig.Match(t, runAsDeveloper(t, dir, "rm -rf .git; ! make dist 2>&1"), `'devel' is not a version; give one`)
}

func TestTheWindowsArchiveHasAWindowlessTbbroker(t *testing.T) {
	rig.Need(t, "unzip")
	dir := hollow(t)
	const build = "make dist VERSION=v2.0.0 TARGETS=windows/amd64 >&2; cat dist/SHA256SUMS"
	sums := runAsDeveloper(t, dir, build)
	rig.Match(t, sums, `offstage-2\.0\.0-py3-none-any\.whl`)
	runAsDeveloper(t, dir, "unzip -qj dist/offstage_2.0.0_windows_amd64.zip '*.exe' -d bin; cmp bin/offstaged.exe bin/tbbroker.exe")
	for program, want := range map[string]uint16{"offstage.exe": pe.IMAGE_SUBSYSTEM_WINDOWS_CUI, "tbbroker.exe": pe.IMAGE_SUBSYSTEM_WINDOWS_GUI} {
		file, err := pe.Open(filepath.Join(dir, "bin", program))
		rig.Check(t, err)
		rig.Equal(t, "the subsystem of "+program, file.OptionalHeader.(*pe.OptionalHeader64).Subsystem, want)
		_ = file.Close()
	}
	rig.Equal(t, "the checksums of a second build", runAsDeveloper(t, dir, "touch LICENSE clients/node/lib/* clients/python/src/offstage/*; "+build), sums)

	refusal := runAsDeveloper(t, dir, "! make dist TARGETS=plan9/386 2>&1; cat dist/SHA256SUMS")
	rig.Match(t, refusal, `there is no target 'plan9/386'`)
	rig.Equal(t, "whether the last build was kept", strings.HasSuffix(refusal, sums), true)
}

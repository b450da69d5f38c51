//go:build linux

// Package upgrade tests today's programs together with those of the last release.
package upgrade

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"testing"

	"github.com/gofrs/flock"

	"github.com/offstage-dev/offstage/internal/testing/rig"
)

// releasedCommit is the release whose programs, clients and running processes must keep working.
const releasedCommit = "6b2df9922ac4b1487a588debbb371ab7b022cfb1"

func TestMain(m *testing.M) { rig.Main(m) }

// run runs a program in a folder, with the test's own environment.
func run(dir, program string, args ...string) error {
	cmd := exec.Command(program, args...)
	cmd.Dir, cmd.Env = dir, append(os.Environ(), "GIT_TERMINAL_PROMPT=0")
	if !rig.Race() {
		cmd.Env = append(cmd.Env, "CGO_ENABLED=0") // as the rig builds, so that the dependencies come from the build cache
	}
	if said, err := cmd.CombinedOutput(); err != nil {
		return fmt.Errorf("%s %q: %w\n%s", program, args, err, said)
	}
	return nil
}

// released returns a folder with the release's offstage and offstaged, and its sources as source.tar.
// It builds them on first use. The sources stay packed so that linters and formatters do not find them.
func released(t *testing.T) string {
	t.Helper()
	dir := filepath.Join(rig.Root(), ".cache", "released", fmt.Sprint(releasedCommit[:12], "-race-", rig.Race()))
	rig.Check(t, os.MkdirAll(filepath.Dir(dir), 0o750))
	lock := flock.New(dir + ".lock")
	rig.Check(t, lock.Lock())
	defer lock.Close()
	if _, err := os.Stat(dir); err == nil {
		return dir
	}
	if run(rig.Root(), "git", "cat-file", "-e", releasedCommit) != nil {
		if err := run(rig.Root(), "git", "fetch", "--no-tags", "origin", releasedCommit); err != nil {
			// This is a skip in CI too, because history is not a part that can be installed.
			why := fmt.Sprintf("upgrades are NOT tested, because this checkout lacks commit %s: %v", releasedCommit, err)
			fmt.Fprintln(os.Stderr, why)
			t.Skip(why)
		}
	}
	draft, source := dir+".new", t.TempDir()
	archive := filepath.Join(draft, "source.tar")
	rig.Check(t, os.MkdirAll(draft, 0o750))
	rig.Check(t, run(rig.Root(), "git", "archive", "--output", archive, releasedCommit))
	rig.Check(t, run(source, "tar", "-xf", archive))
	rig.Check(t, run(source, "go", "build", "-buildvcs=false", fmt.Sprint("-race=", rig.Race()), "-o", draft+"/", "./cmd/offstage", "./cmd/offstaged"))
	rig.Check(t, os.Rename(draft, dir))
	return dir
}

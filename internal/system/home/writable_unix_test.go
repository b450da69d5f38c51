//go:build unix

package home

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"
)

// homeless gives the test a user with no home that can be written, and returns the folder that stands in for /var/tmp.
func homeless(t *testing.T) string {
	ownUser(t)
	t.Setenv("HOME", os.DevNull)
	account, shared := accountHome, sharedFolders
	t.Cleanup(func() { accountHome, sharedFolders = account, shared })
	accountHome, sharedFolders = func() string { return "" }, []string{filepath.Join(os.DevNull, "unusable"), t.TempDir()}
	return sharedFolders[1]
}

func TestCommandsWithNoHomeFindOneBroker(t *testing.T) {
	shared := homeless(t)
	found := make([]Paths, 8)
	var commands sync.WaitGroup
	for i := range found {
		commands.Go(func() { found[i], _ = Locate("") })
	}
	commands.Wait()
	t.Setenv("HOME", "")
	t.Setenv("TMPDIR", t.TempDir())
	want := startIn(t, t.TempDir(), "")
	if !strings.HasPrefix(want.Pipe, shared) || !want.Substitute() {
		t.Fatalf("got %+v", want)
	}
	for _, got := range found {
		if got != want {
			t.Errorf("got %+v, want %+v", got, want)
		}
	}
}

func TestASubstituteHomeIsNeverANameThatSomebodyElseMade(t *testing.T) {
	shared := homeless(t)
	name := func(n int) string { return filepath.Join(shared, fmt.Sprintf("offstage-%d.%d", os.Geteuid(), n)) }
	private := t.TempDir()
	for _, err := range []error{
		os.Chmod(private, 0o700), os.Symlink(private, name(0)), os.WriteFile(name(1), nil, 0o700), os.Mkdir(name(2), 0o700), os.Chmod(name(2), 0o777),
	} {
		if err != nil {
			t.Fatal(err)
		}
	}
	want := name(3)
	if os.Geteuid() == 0 { // only root can make another user's folder
		if err := errors.Join(os.Mkdir(name(3), 0o700), os.Chown(name(3), 1, 1)); err != nil {
			t.Fatal(err)
		}
		want = name(4)
	}
	if got := Writable(); got != want {
		t.Fatalf("got %s, want %s", got, want)
	}
	if err := os.Remove(name(0)); err != nil {
		t.Fatal(err)
	}
	if got := Writable(); got != want {
		t.Errorf("once an earlier name was free: got %s, want %s", got, want)
	}
}

func TestRootMakesNothingInAnotherUsersFolders(t *testing.T) {
	if os.Geteuid() != 0 {
		t.Skip("only root can write to another user's home")
	}
	homeless(t)
	own, theirs := t.TempDir(), t.TempDir()
	accountHome = func() string { return own }
	if err := os.Chown(theirs, 1, 1); err != nil {
		t.Fatal(err)
	}
	// Each variable is added to those before it, until the environment is that of sudo -E.
	for _, name := range []string{"HOME", "XDG_STATE_HOME", "XDG_DATA_HOME", "XDG_CONFIG_HOME", "XDG_RUNTIME_DIR"} {
		t.Setenv(name, theirs)
		paths, err := Locate("")
		if err = errors.Join(err, paths.Make()); err != nil {
			t.Fatal(err)
		}
		for _, path := range []string{paths.Pipe, paths.State, paths.Data, paths.Config, paths.Log, Writable()} {
			if !strings.HasPrefix(path, own) {
				t.Errorf("with the user's %s, root uses %s", name, path)
			}
		}
	}
	t.Setenv("OFFSTAGE_HOME", theirs)
	if paths, _ := Locate("other"); paths.Make() == nil {
		t.Error("root accepted the user's OFFSTAGE_HOME")
	}
	if made, _ := os.ReadDir(theirs); len(made) > 0 {
		t.Errorf("root made %v in the user's folder", made)
	}
}

func TestThePipeAndTheHomeExpandATilde(t *testing.T) {
	dir := t.TempDir()
	t.Setenv("HOME", dir)
	t.Setenv("OFFSTAGE_HOME", "~/home")
	if paths, err := Locate("~/a.sock"); err != nil || paths.Pipe != dir+"/a.sock" || paths.Config != dir+"/home/config.toml" {
		t.Errorf("got %+v (error: %v)", paths, err)
	}
}

//go:build unix

package home

import (
	"errors"
	"os"
	"testing"
)

// ownUser sets up the environment of a user who has never run offstage.
func ownUser(t *testing.T) {
	t.Setenv("HOME", t.TempDir())
	for _, name := range []string{"OFFSTAGE_HOME", "OFFSTAGE_PIPE", "XDG_STATE_HOME", "XDG_DATA_HOME", "XDG_CONFIG_HOME"} {
		t.Setenv(name, "")
	}
}

// startIn creates a broker's folders as it would in a login whose XDG_RUNTIME_DIR is runtimeDir.
func startIn(t *testing.T, runtimeDir, pipe string) Paths {
	t.Helper()
	t.Setenv("XDG_RUNTIME_DIR", runtimeDir)
	p := mustLocate(t, pipe)
	if err := p.Make(); err != nil {
		t.Fatal(err)
	}
	return p
}

func TestCronAndALoginFindTheSameBroker(t *testing.T) {
	for _, order := range [][2]string{{"", t.TempDir()}, {t.TempDir(), ""}} {
		ownUser(t)
		if first, second := startIn(t, order[0], ""), startIn(t, order[1], ""); first != second {
			t.Errorf("with XDG_RUNTIME_DIR %q:\n%+v\n%+v", order, first, second)
		}
	}
}

func TestStateOutlastsTheRuntimeFolder(t *testing.T) {
	ownUser(t)
	login := t.TempDir()
	before := startIn(t, login, "work")
	if err := os.RemoveAll(login); err != nil {
		t.Fatal(err)
	}
	after := startIn(t, "", "work")
	if after.State != before.State || after.Data != before.Data {
		t.Errorf("a logout moved the state:\n%+v\n%+v", before, after)
	}
	if next := startIn(t, t.TempDir(), "work"); next != after {
		t.Errorf("the next login finds another broker:\n%+v\n%+v", after, next)
	}
}

func TestTheSocketsFolderIsPrivate(t *testing.T) {
	dir := ownHome(t)
	if err := os.Chmod(dir, 0o755); err != nil {
		t.Fatal(err)
	}
	startIn(t, "", "")
	if info, err := os.Stat(dir); err != nil || info.Mode().Perm() != 0o700 {
		t.Errorf("got %v, %v", info.Mode(), err)
	}
}

func TestASharedFolderIsRefusedAndLeftAsItIs(t *testing.T) {
	dir := ownHome(t)
	if err := os.Chmod(dir, 0o777|os.ModeSticky); err != nil {
		t.Fatal(err)
	}
	if mustLocate(t, "").Make() == nil {
		t.Error("a folder like /tmp was accepted")
	}
	if info, err := os.Stat(dir); err != nil || info.Mode().Perm() != 0o777 {
		t.Errorf("got %v, %v", info.Mode(), err)
	}
}

// The command found no runtime folder, so it makes one at the path where the broker is restoring its link.
func TestACommandMakesItsFoldersWhileTheBrokerRestoresThem(t *testing.T) {
	ownUser(t)
	login := t.TempDir()
	broker := startIn(t, login, "")
	if err := errors.Join(os.RemoveAll(login), os.RemoveAll(broker.State)); err != nil {
		t.Fatal(err)
	}
	command := mustLocate(t, "")
	for range 500 {
		_ = os.Remove(command.Runtime)
		restored := make(chan struct{})
		go func() {
			defer close(restored)
			_, _ = broker.Remake()
		}()
		var err error
		for done := false; !done && err == nil; {
			select {
			case <-restored:
				done = true
			default:
				err = command.Make()
			}
		}
		if <-restored; err != nil {
			t.Fatal(err)
		}
	}
}

package store

import (
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"testing"

	"github.com/offstage-dev/offstage/internal/lease"
)

func sqliteAt(t *testing.T, path string) opener {
	return func() (*Store, error) { return OpenSQLite(t.Context(), path) }
}

func TestSQLite(t *testing.T) {
	testStore(t, func(t *testing.T) opener { return sqliteAt(t, filepath.Join(t.TempDir(), "state.db")) })
}

func TestANewSQLiteDatabaseIsAsDurableAsAReopenedOne(t *testing.T) {
	open := sqliteAt(t, filepath.Join(t.TempDir(), "state.db"))
	for _, which := range []string{"new", "reopened"} {
		s := open.must(t)
		var modes string
		err := s.db.QueryRowContext(t.Context(), `SELECT journal_mode || synchronous FROM pragma_journal_mode, pragma_synchronous`).Scan(&modes)
		if _ = s.Close(); err != nil || modes != "wal1" {
			t.Errorf("the %s database has the modes %q: %v", which, modes, err)
		}
	}
}

func TestSQLiteKeepsToItsOwnPrivateFiles(t *testing.T) {
	names := []string{"Work (José)", "100%25 #1", "a&b=c;d"}
	if runtime.GOOS != "windows" {
		names = append(names, "what?mode=memory", `back\slash`)
	}
	for _, name := range names {
		dir := t.TempDir()
		mustCommit(t, sqliteAt(t, filepath.Join(dir, name)).must(t), lease.SetCounter{Name: "a", Value: 1})
		files, err := os.ReadDir(dir)
		if err != nil {
			t.Fatal(err)
		}
		for _, file := range files {
			info, err := file.Info()
			if err != nil {
				t.Fatal(err)
			}
			if !strings.HasPrefix(file.Name(), name) || info.Size() == 0 || runtime.GOOS != "windows" && info.Mode().Perm() != 0o600 {
				t.Errorf("the database %q led to %q, of %d bytes and mode %s", name, file.Name(), info.Size(), info.Mode())
			}
		}
	}
}

func TestSQLiteLeavesAStrangeFileAlone(t *testing.T) {
	path, text := filepath.Join(t.TempDir(), "state.db"), strings.Repeat("not a database\n", 100)
	if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
		t.Fatal(err)
	}
	if _, err := OpenSQLite(t.Context(), path); err == nil || !strings.Contains(err.Error(), path) {
		t.Errorf("got %v, want an error that names the file", err)
	}
	if now, _ := os.ReadFile(path); string(now) != text {
		t.Error("the file was changed")
	}
}

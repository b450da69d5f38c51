package profile

import (
	"context"
	"os"
	"path/filepath"
	"testing"
)

// meddler is a context that runs a function whenever its error is read. A snapshot reads it between listing a folder and
// copying the files.
type meddler struct {
	context.Context
	meddle func()
}

func (m meddler) Err() error {
	m.meddle()
	return nil
}

func TestASnapshotFollowsADatabaseThatIsCompactedMeanwhile(t *testing.T) {
	from, to := t.TempDir(), t.TempDir()
	source, copied := filepath.Join(from, "Default", "IndexedDB"), filepath.Join(to, "Default", "IndexedDB")
	write(t, filepath.Join(source, "1.log"), "record")
	write(t, filepath.Join(source, "MANIFEST"), "1.log")
	check(t, Snapshot(meddler{t.Context(), func() {
		// Default has just been copied, so IndexedDB has been listed and is next.
		if _, err := os.Stat(filepath.Dir(copied)); err == nil && os.Rename(filepath.Join(source, "1.log"), filepath.Join(source, "2.table")) == nil {
			write(t, filepath.Join(source, "MANIFEST"), "2.table")
		}
	}}, from, to, true))

	manifest, _ := os.ReadFile(filepath.Join(copied, "MANIFEST"))
	record, _ := os.ReadFile(filepath.Join(copied, string(manifest)))
	if string(manifest) != "2.table" || string(record) != "record" {
		t.Errorf("the manifest names %q, which holds %q", manifest, record)
	}
}

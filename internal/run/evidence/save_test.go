package evidence

import (
	"path/filepath"
	"testing"
)

func TestNoFolderIsUsedTwice(t *testing.T) {
	dir := filepath.Join(t.TempDir(), "new")
	for _, want := range []string{"run", "run-2", "run-3"} {
		if got, err := makeFolder(dir, "run"); err != nil || got != filepath.Join(dir, want) {
			t.Errorf("got %q and %v, not %s", got, err, want)
		}
	}
}

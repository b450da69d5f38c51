package local

import (
	"bytes"
	"os"
	"path/filepath"
	"testing"

	"golang.org/x/sys/unix"

	"github.com/offstage-dev/offstage/internal/testing/rig"
)

// A shim can be killed at any moment, and nothing would remove a folder that it had not yet recorded.
func TestATemporaryFolderIsRecordedBeforeItExists(t *testing.T) {
	s := scratch(t.TempDir())
	watcher, err := unix.InotifyInit1(unix.IN_CLOEXEC)
	rig.Check(t, err)
	defer unix.Close(watcher)
	for dir, event := range map[string]uint32{string(s): unix.IN_MOVED_TO, tempRoot(): unix.IN_CREATE} {
		_, err := unix.InotifyAddWatch(watcher, dir, event)
		rig.Check(t, err)
	}
	temp, err := s.createTemp()
	rig.Check(t, err)

	events := make([]byte, 1<<20)
	_, err = unix.Read(watcher, events)
	rig.Check(t, err)
	recorded, created := bytes.Index(events, []byte(filepath.Base(s.tracesFile()))), bytes.Index(events, []byte(filepath.Base(temp)))
	rig.Equal(t, "whether the record came first", 0 <= recorded && recorded < created, true)
	rig.Check(t, s.clear(t.Context()))
	_, err = os.Stat(temp)
	rig.Equal(t, "whether the folder is gone", os.IsNotExist(err), true)
}

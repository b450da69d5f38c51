//go:build unix

package ipc_test

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/offstage-dev/offstage/internal/system/ipc"
	"github.com/offstage-dev/offstage/internal/testing/rig"
)

func TestALinkLeadsToTheSocketWhateverWasInItsPlace(t *testing.T) {
	for name, prepare := range map[string]func(path, target string) error{
		"no folder": func(string, string) error { return nil },
		"a stale link": func(path, _ string) error {
			_ = os.Mkdir(filepath.Dir(path), 0o700)
			return os.Symlink("gone", path)
		},
		"a link to the folder": func(path, target string) error { return os.Symlink(filepath.Dir(target), filepath.Dir(path)) },
	} {
		t.Run(name, func(t *testing.T) {
			path, target := filepath.Join(t.TempDir(), "run", "pipe"), filepath.Join(t.TempDir(), "pipe")
			listener, err := ipc.ListenAt(target)
			rig.Check(t, err)
			defer listener.Close()
			rig.Check(t, prepare(path, target))

			rig.Check(t, ipc.Link(path, target))
			for _, address := range []string{path, target} {
				conn, err := ipc.Dial(t.Context(), address)
				rig.Check(t, err)
				rig.Check(t, conn.Close())
			}
		})
	}
}

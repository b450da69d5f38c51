//go:build linux

package sway

import (
	"net"
	"os"
	"path/filepath"
	"slices"
	"testing"

	"github.com/offstage-dev/offstage/internal/desktop/xvfb"
	"github.com/offstage-dev/offstage/internal/testing/rig"
)

// strangersID is a user id under which no test runs a broker.
const strangersID = 4711

func TestASocketWithoutALockIsSweptOnceNothingListens(t *testing.T) {
	xvfb.MakeSocketFolder()
	folder, err := os.MkdirTemp(socketFolder, "sweep")
	rig.Check(t, err)
	defer os.RemoveAll(folder)
	// The socket gets its display's name only once it listens, because other tests' brokers sweep too.
	server, err := net.Listen("unix", filepath.Join(folder, "socket"))
	rig.Check(t, err)
	defer server.Close()
	display := lastDisplay
	for ; !missing(lockFile(display)) || os.Link(server.Addr().String(), socketFile(display)) != nil; display-- {
		if display == firstDisplay {
			t.Fatal("every display is in use")
		}
	}
	defer os.Remove(socketFile(display))

	SweepDisplays()
	rig.Equal(t, "whether a live server's socket was removed", missing(socketFile(display)), false)
	rig.Check(t, server.Close())
	rig.Await(t, "the dead server's socket to be removed", func() bool {
		SweepDisplays()
		return missing(socketFile(display))
	})
}

func TestAKeymapThatIsLeftAloneIsSwept(t *testing.T) {
	keymap := xvfb.KeymapFile(lastDisplay - 1)
	rig.Check(t, os.WriteFile(keymap, nil, 0o600))
	defer os.Remove(keymap)
	rig.Await(t, "the keymap to be removed", func() bool {
		SweepDisplays()
		return missing(keymap)
	})
}

func TestADisplayWithAnotherUsersKeymapIsSkipped(t *testing.T) {
	const display = lastDisplay - 2
	// The file gets its name only once it is the other user's, because other tests' brokers sweep.
	keymap, draft := xvfb.KeymapFile(display), xvfb.KeymapFile(display)+".draft"
	rig.Check(t, os.WriteFile(draft, nil, 0o600))
	defer os.Remove(draft)
	if err := os.Chown(draft, strangersID, strangersID); err != nil {
		rig.Lacks(t, "this user cannot give a file to another: "+err.Error())
	}
	rig.Check(t, os.Rename(draft, keymap))
	defer os.Remove(keymap)
	SweepDisplays()
	rig.Equal(t, "whether the display is skipped", slices.Contains(othersDisplays(), display), true)
}

//go:build linux

package sway

import (
	"net"
	"os"
	"path/filepath"
	"testing"

	"github.com/offstage-dev/offstage/internal/desktop/xvfb"
	"github.com/offstage-dev/offstage/internal/testing/rig"
)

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

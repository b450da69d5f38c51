//go:build linux

package sway

import (
	"fmt"
	"os"
	"strings"
	"syscall"
	"testing"

	"github.com/offstage-dev/offstage/internal/testing/rig"
)

func TestAGuardLastsUntilOverlappingStartsHaveEnded(t *testing.T) {
	folder, err := os.MkdirTemp("/tmp", "guard") // t.TempDir can be too long for a socket's address
	rig.Check(t, err)
	defer os.Remove(folder)
	free := func() bool {
		fd, ok := occupy(folder + "/X0")
		if ok {
			_ = syscall.Close(fd)
		}
		return ok
	}
	first, second := newGuard(folder, []int{0}), newGuard(folder, []int{0})
	released := make(chan struct{})
	go func() { first.release(); close(released) }()
	rig.Await(t, "the first start to end", func() bool {
		locks, _ := os.ReadFile("/proc/locks")
		return free() || strings.Contains(string(locks), fmt.Sprintf(" WRITE %d ", os.Getpid()))
	})
	rig.Equal(t, "whether the second sway could take the display", free(), false)
	second.release()
	<-released
	rig.Equal(t, "whether an X server can take it afterwards", free(), true)
}

func TestRootTakesOverTheFolderOfXSockets(t *testing.T) {
	if os.Geteuid() != 0 {
		rig.Lacks(t, "only root can give a folder away")
	}
	for mode, owner := range map[os.FileMode]uint32{0o777 | os.ModeSticky: 0, 0o755: rig.Nobody} {
		folder := t.TempDir()
		rig.Check(t, os.Chown(folder, rig.Nobody, rig.Nobody))
		rig.Check(t, os.Chmod(folder, mode))
		giveToRoot(folder)
		var info syscall.Stat_t
		rig.Check(t, syscall.Stat(folder, &info))
		rig.Equal(t, fmt.Sprint("the owner of a folder with mode ", mode), info.Uid, owner)
	}
}

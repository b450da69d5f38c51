//go:build linux

package xvfb

import (
	"errors"
	"io/fs"
	"os"
	"testing"

	"github.com/offstage-dev/offstage/internal/testing/rig"
)

// reserveWithKeymap reserves a display that no other test is near, and leaves a keymap as a killed server can.
func reserveWithKeymap(t *testing.T) (d *display, keymap string) {
	t.Helper()
	d, err := reserveDisplay(LastDisplay-100, LastDisplay, 1)
	rig.Check(t, err)
	keymap = KeymapFile(d.number)
	t.Cleanup(func() { _, _ = d.claim.Close(), os.Remove(keymap) })
	rig.Check(t, os.WriteFile(keymap, nil, 0o600))
	return d, keymap
}

func TestAKilledServersKeymapGoesWithItsDisplay(t *testing.T) {
	d, keymap := reserveWithKeymap(t)
	d.release(nil)
	_, err := os.Lstat(keymap)
	rig.Equal(t, "whether the keymap has gone", errors.Is(err, fs.ErrNotExist), true)
}

func TestADisplayWithAnotherUsersKeymapIsSkipped(t *testing.T) {
	d, keymap := reserveWithKeymap(t)
	if err := os.Chown(keymap, rig.Nobody, rig.Nobody); err != nil {
		rig.Lacks(t, "this user cannot give a file to another: "+err.Error())
	}
	d.release(nil)
	next, err := reserveDisplay(d.number, LastDisplay, 1)
	rig.Check(t, err)
	defer next.release(nil)
	rig.Equal(t, "whether the display was reserved again", next.number == d.number, false)
}

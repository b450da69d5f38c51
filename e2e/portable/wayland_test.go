//go:build !linux

package portable

import (
	"testing"

	"github.com/offstage-dev/offstage/internal/testing/rig"
)

func TestWaylandIsRefusedByName(t *testing.T) {
	t.Parallel()
	r := rig.New(t)
	rig.Match(t, r.Exits(125, "offstage", "run", "--wayland", "--", "fixture", "exit", 0).Stderr, `no wayland desktops, which need Linux.*\(unsupported\)`)
}

package portable

import (
	"testing"

	"github.com/offstage-dev/offstage/internal/testing/rig"
)

func TestAskingForADesktopSaysWhatToDoInstead(t *testing.T) {
	r := newRig(t)
	rig.Match(t, r.Exits(125, "offstage", "run", "--", "fixture", "exit", 0).Stderr, `macOS has no private desktops; use --no-desktop`)
}

//go:build linux

package allocators

import (
	"strings"
	"testing"

	"github.com/offstage-dev/offstage/internal/testing/rig"
)

func TestLocal(t *testing.T) {
	rig.Need(t, "chromium")
	conform(t, kind{setUp: func(_ *testing.T, r *rig.Rig) backend {
		return backend{
			flags:    []string{"--allocator", "local"},
			browsers: func() int { return len(chromiums(r)) },
			kill:     func() { killChromiums(r) },
		}
	}})
}

// chromiums returns the pid of the main process of each browser in a rig.
func chromiums(r *rig.Rig) (pids []int) {
	for pid, command := range r.Processes() {
		if strings.Contains(command, " --remote-debugging-") && !strings.Contains(command, " --type=") {
			pids = append(pids, pid)
		}
	}
	return pids
}

func killChromiums(r *rig.Rig) {
	for _, pid := range chromiums(r) {
		rig.Kill(pid)
	}
}

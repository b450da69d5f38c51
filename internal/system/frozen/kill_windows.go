package frozen

import (
	"os"
	"strings"

	"github.com/offstage-dev/offstage/internal/system/proc"
)

func isBroker(p *proc.Process) bool {
	name := strings.ToLower(p.Name())
	return strings.HasPrefix(name, "offstaged") || strings.HasPrefix(name, "tbbroker")
}

func kill(p *proc.Process) error { return p.Kill() }

// Dismiss kills a helper that is suspended, and so cannot see that its input has been closed.
func Dismiss(helper *os.Process) {
	if proc.Suspended(helper.Pid) {
		_ = helper.Kill()
	}
}

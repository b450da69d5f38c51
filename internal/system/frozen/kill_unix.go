//go:build unix

package frozen

import (
	"os"
	"slices"
	"syscall"

	"github.com/offstage-dev/offstage/internal/system/proc"
)

// isBroker looks at the command line, since the program may be installed under any name.
func isBroker(p *proc.Process) bool { return slices.Contains(proc.Args(p.ID().PID), "--serve") }

func kill(p *proc.Process) error { return p.Signal(syscall.SIGKILL) }

// Dismiss lets a helper whose input has been closed act on that, even if it is suspended.
func Dismiss(helper *os.Process) { _ = helper.Signal(syscall.SIGCONT) }

package mcp

import (
	"os"

	"github.com/offstage-dev/offstage/internal/system/proc"
)

// findHost returns the pid of the agent's program, or 0 if it cannot tell. That is often not our parent, because hosts
// start servers through wrappers such as sh and npx.
func findHost() int {
	for _, pid := range proc.Ancestors(os.Getpid()) {
		if !isWrapper(pid) {
			return pid
		}
	}
	return 0
}

package mcp

import (
	"path/filepath"
	"slices"
	"strings"

	"github.com/offstage-dev/offstage/internal/system/proc"
)

// isWrapper reports whether an ancestor is one of the programs through which hosts start servers.
func isWrapper(pid int) bool {
	args := proc.Args(pid)
	if len(args) == 0 {
		return false
	}
	program, _, _ := strings.Cut(filepath.Base(args[0]), " ") // npx renames itself to "npm exec" and its arguments
	return slices.Contains([]string{"sh", "bash", "zsh", "dash", "fish", "npm", "npx", "uv", "uvx", "offstage"}, program)
}

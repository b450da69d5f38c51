package mcp

import (
	"path/filepath"
	"slices"
	"strings"

	"github.com/offstage-dev/offstage/internal/system/proc"
)

// isWrapper reports whether an ancestor is one of the programs through which hosts start servers.
func isWrapper(pid int) bool {
	p, err := proc.Open(pid)
	if err != nil {
		return false
	}
	defer p.Close()
	program := strings.TrimSuffix(strings.ToLower(filepath.Base(p.Name())), ".exe")
	return slices.Contains([]string{"cmd", "powershell", "pwsh", "sh", "bash", "uv", "uvx", "offstage"}, program)
}

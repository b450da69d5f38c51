package rig

import (
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
)

// Geckodriver returns the path of geckodriver, which it fetches if need be.
func Geckodriver(t testing.TB) string {
	t.Helper()
	var said strings.Builder
	cmd := exec.Command(filepath.Join(Root(), "scripts", "geckodriver.sh"))
	cmd.Stderr = &said
	path, err := cmd.Output()
	if err != nil {
		Lacks(t, said.String())
	}
	return strings.TrimSpace(string(path))
}

package shim

import (
	"crypto/sha256"
	"fmt"
	"os"
	"strings"

	"github.com/offstage-dev/offstage/internal/system/proc"
)

// AbstractAddress returns the address of a shim's abstract socket.
func (r Registry) AbstractAddress(name string) string {
	// Containers can share a network namespace, and so its abstract sockets, while the same path names different folders.
	mounts, _ := os.Readlink("/proc/self/ns/mnt")
	sum := sha256.Sum256(fmt.Appendln(nil, os.Geteuid(), proc.Boot(), mounts, r.owner))
	return fmt.Sprintf("@offstage/shim/%x/%s", sum[:12], name)
}

// listening returns the names of the shims that have an abstract socket.
func (r Registry) listening() (names []string) {
	table, _ := os.ReadFile("/proc/net/unix")
	prefix := " " + r.AbstractAddress("")
	for line := range strings.Lines(string(table)) {
		// Any user can bind such an address, and the name becomes part of a path.
		if _, name, ok := strings.Cut(strings.TrimSpace(line), prefix); ok && name != "" && !strings.ContainsAny(name, "./") {
			names = append(names, name)
		}
	}
	return names
}

package mcp

import (
	"fmt"
	"os"
)

// isWrapper reports whether an ancestor only passed its standard input on to us. The host made that pipe, and has
// another as its own input.
func isWrapper(pid int) bool {
	ours, _ := os.Stdin.Stat()
	theirs, err := os.Stat(fmt.Sprintf("/proc/%d/fd/0", pid))
	return err == nil && os.SameFile(ours, theirs)
}

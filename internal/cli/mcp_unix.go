//go:build unix

package cli

import (
	"os"
	"syscall"
)

// become replaces this process with a program, so that the host's signals reach that program.
func become(program string, args ...string) error {
	return syscall.Exec(program, append([]string{program}, args...), os.Environ())
}

package cli

import (
	"os"
	"os/exec"
)

// become runs a program until it exits, because Windows cannot replace a process. A windowless program inherits no
// console, but it can use the pipes that it is handed.
func become(program string, args ...string) error {
	cmd := exec.Command(program, args...)
	cmd.Stdin, cmd.Stdout, cmd.Stderr = os.Stdin, os.Stdout, os.Stderr
	return cmd.Run()
}

// Package shim re-executes this program as the parent of a process tree. A shim
// outlives whoever started it, and holds what must not die with them.
package shim

import (
	"fmt"
	"os"

	"github.com/offstage-dev/offstage/internal/proc"
)

const marker = "__shim"

// Roles are what a program can be as a shim, by name. Each returns its exit status.
type Roles map[string]func(args []string) int

// Main plays a role and exits, if this process is a shim. Call it first in main.
func Main(roles ...Roles) {
	role, args, ok := Parse(os.Args)
	if !ok {
		return
	}
	for _, some := range roles {
		if play := some[role]; play != nil {
			os.Exit(play(args))
		}
	}
	fmt.Fprintf(os.Stderr, "offstage: this program has no shim called %q\n", role)
	os.Exit(125)
}

// Command returns what starts a shim.
func Command(role string, args ...string) proc.Command {
	return proc.Command{Path: proc.Self(), Args: append([]string{os.Args[0], marker, role}, args...), Env: os.Environ()}
}

// Parse reads a command line, and says whether it is a shim's.
func Parse(commandLine []string) (role string, args []string, ok bool) {
	if len(commandLine) < 3 || commandLine[1] != marker {
		return "", nil, false
	}
	return commandLine[2], commandLine[3:], true
}

// The roles of the shims under offstage run.
const (
	RunRole   = "run"   // the command's parent
	GuardRole = "guard" // that shim's parent, once run has detached
)

// RemoteRole is no tree's parent: it stands in for a broker on another machine.
const RemoteRole = "remote"

// Is says whether p is a shim under offstage run, and so ours to end.
func Is(p *proc.Process) bool { return is(p) }

// End asks such a shim to end its tree, and then itself.
func End(p *proc.Process) error { return end(p) }

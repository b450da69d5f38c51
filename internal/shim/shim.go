// Package shim re-executes this program as the parent of a process tree. A shim outlives the process that
// started it, and holds the resources that must survive that process.
package shim

import (
	"fmt"
	"os"

	"github.com/offstage-dev/offstage/internal/system/proc"
)

const marker = "__shim"

// Roles maps the name of each kind of shim to its main function, which returns an exit status.
type Roles map[string]func(args []string) int

// Main runs the requested role and exits if this process was started as a shim. Otherwise it returns. Call it
// first in main.
func Main(roles ...Roles) {
	role, args, ok := Parse(os.Args)
	if !ok {
		return
	}
	for _, some := range roles {
		if run := some[role]; run != nil {
			os.Exit(run(args))
		}
	}
	fmt.Fprintf(os.Stderr, "offstage: this program has no shim called %q\n", role)
	os.Exit(125)
}

// Command returns the command that starts a shim in the given role.
func Command(role string, args ...string) proc.Command {
	return proc.Command{Path: proc.Self(), Args: append([]string{os.Args[0], marker, role}, args...), Env: os.Environ()}
}

// Parse reports whether commandLine is that of a shim, and if so returns its role and arguments.
func Parse(commandLine []string) (role string, args []string, ok bool) {
	if len(commandLine) < 3 || commandLine[1] != marker {
		return "", nil, false
	}
	return commandLine[2], commandLine[3:], true
}

// The roles of the shims that offstage run starts.
const (
	RunRole   = "run"   // the command's parent
	GuardRole = "guard" // the parent of the run shim, when the command is detached
	LogRole   = "log"   // writes the output of kept daemons to a detached command's log
)

// RemoteRole is the role of the local proxy for a broker on another machine. It is not the parent of a tree.
const RemoteRole = "remote"

// Is reports whether p is a run or guard shim, which offstage is allowed to end.
func Is(p *proc.Process) bool { return is(p) }

// End asks a shim for which Is returns true to end its tree and exit.
func End(p *proc.Process) error { return end(p) }

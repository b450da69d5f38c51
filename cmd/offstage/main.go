// Command offstage runs programs out of your sight and out of each other's way.
package main

import (
	"os"
	"runtime"

	"github.com/offstage-dev/offstage/internal/cli"
	"github.com/offstage-dev/offstage/internal/run"
	"github.com/offstage-dev/offstage/internal/shim"
	"github.com/offstage-dev/offstage/internal/system/proc"
)

func main() {
	runtime.GOMAXPROCS(1) // this program mostly waits, and starting more threads would slow each launch
	shim.Main(run.Roles, cli.Roles, brokerRoles())
	proc.Init()
	os.Exit(cli.Main(os.Args))
}

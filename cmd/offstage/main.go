// Command offstage runs programs out of your sight and out of each other's way.
package main

import (
	"os"
	"runtime"

	"github.com/offstage-dev/offstage/internal/cli"
	"github.com/offstage-dev/offstage/internal/proc"
	"github.com/offstage-dev/offstage/internal/run"
	"github.com/offstage-dev/offstage/internal/shim"
)

func main() {
	runtime.GOMAXPROCS(1) // it only ever waits, and waking more threads would slow each launch
	shim.Main(run.Roles)
	proc.Init()
	os.Exit(cli.Main(os.Args))
}

// Command offstaged is the broker: it lends desktops, slots, ports and browsers.
package main

import (
	"os"

	"github.com/offstage-dev/offstage/internal/browser/local"
	"github.com/offstage-dev/offstage/internal/daemon"
	"github.com/offstage-dev/offstage/internal/desktop"
	"github.com/offstage-dev/offstage/internal/proc"
	"github.com/offstage-dev/offstage/internal/remote"
	"github.com/offstage-dev/offstage/internal/shim"
)

func main() {
	shim.Main(desktop.Roles, local.Roles, remote.Roles)
	proc.Init()
	os.Exit(daemon.Main(os.Args[1:]))
}

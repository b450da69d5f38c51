// Command offstaged is the broker: it lends desktops, slots, ports and browsers.
package main

import (
	"os"

	"github.com/offstage-dev/offstage/internal/browser/local"
	"github.com/offstage-dev/offstage/internal/browser/relay"
	"github.com/offstage-dev/offstage/internal/daemon"
	"github.com/offstage-dev/offstage/internal/desktop"
	"github.com/offstage-dev/offstage/internal/remote"
	"github.com/offstage-dev/offstage/internal/run/bridge"
	"github.com/offstage-dev/offstage/internal/shim"
	"github.com/offstage-dev/offstage/internal/system/home"
	"github.com/offstage-dev/offstage/internal/system/proc"
)

func main() {
	shim.Main(desktop.Roles, local.Roles(relay.Start), remote.Roles)
	if bridge.IsLaunch(os.Args[1:]) {
		os.Exit(bridge.Main())
	}
	home.LeaveLease()
	proc.Init()
	os.Exit(daemon.Main(os.Args[1:]))
}

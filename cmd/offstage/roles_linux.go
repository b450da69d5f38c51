package main

import (
	"github.com/offstage-dev/offstage/internal/browser/local"
	"github.com/offstage-dev/offstage/internal/desktop"
	"github.com/offstage-dev/offstage/internal/shim"
)

// brokerRoles returns the shims that this program runs for the broker.
func brokerRoles() shim.Roles { return shim.ForSameVersion(desktop.Roles, local.Roles(nil)) }

//go:build !linux

package main

import "github.com/offstage-dev/offstage/internal/shim"

// brokerRoles returns none, because here the broker runs all of its shims itself.
func brokerRoles() shim.Roles { return nil }

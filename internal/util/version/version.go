// Package version reports the version of this build.
package version

import "runtime/debug"

// stamp is set by the linker in builds made through the Makefile.
var stamp string

// String returns the version that the linker set, or else the one that the go command recorded, or else "devel".
func String() string {
	if stamp != "" {
		return stamp
	}
	if info, ok := debug.ReadBuildInfo(); ok && info.Main.Version != "" && info.Main.Version != "(devel)" {
		return info.Main.Version
	}
	return "devel"
}

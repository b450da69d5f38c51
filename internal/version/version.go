// Package version says which build this is.
package version

import "runtime/debug"

// stamp is set by the linker in builds made through the Makefile.
var stamp string

// String returns the stamped version, else the one that the go command recorded.
func String() string {
	if stamp != "" {
		return stamp
	}
	if info, ok := debug.ReadBuildInfo(); ok && info.Main.Version != "" && info.Main.Version != "(devel)" {
		return info.Main.Version
	}
	return "devel"
}

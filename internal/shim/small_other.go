//go:build !linux

package shim

// SmallProgram returns no path, because only on Linux does the command line's binary run shims for the broker.
func SmallProgram() (path, variable string) { return "", "" }

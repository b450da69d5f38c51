//go:build !linux

package proc

import "os"

// Init has work only on Linux, as a container's PID 1.
func Init() {}

// Self returns a path that runs this program.
func Self() string {
	if path, err := os.Executable(); err == nil {
		return path
	}
	return os.Args[0]
}

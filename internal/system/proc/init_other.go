//go:build !linux

package proc

import "os"

// Init does nothing. It is needed only on Linux, when this process is PID 1 of a container.
func Init() {}

// Self returns a path that runs this program.
func Self() string {
	if path, err := os.Executable(); err == nil {
		return path
	}
	return os.Args[0]
}

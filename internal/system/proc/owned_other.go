//go:build !linux

package proc

// Owned lists the pids of this user's processes on Linux, and nothing on other systems.
func Owned() []int { return nil }

// Children lists a process's children on Linux, and nothing on other systems.
func Children(int) (children []int, complete bool) { return nil, false }

// OpenFiles lists the paths of the files that a process has open on Linux, and nothing on other systems.
func OpenFiles(int) []string { return nil }

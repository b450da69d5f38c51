//go:build !linux

package local

// memoryRoot returns "", because only Linux is known to have a memory file system.
func memoryRoot() string { return "" }

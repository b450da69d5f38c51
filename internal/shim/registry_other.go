//go:build !linux

package shim

// AbstractAddress returns "", because only Linux has abstract sockets.
func (Registry) AbstractAddress(string) string { return "" }

func (Registry) listening() []string { return nil }

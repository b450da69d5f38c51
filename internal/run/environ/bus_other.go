//go:build !linux

package environ

import "context"

// PrepareSession does nothing, because only a desktop on Linux has a session bus.
func (Changes) PrepareSession(context.Context) error { return nil }

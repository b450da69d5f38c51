//go:build !linux

package claim

import "os"

// Process marks exist only on Linux. On macOS the broker relies on its locks, and restores them as soon as
// they are deleted. On Windows a pipe cannot be deleted.

func mark(_, _ string) (unmark func()) { return func() {} }

func findHolder(string) holder { return holder{} }

func inspect(int, string) holder { return holder{} }

func listenForAsks() chan os.Signal { return nil }

func (holder) ask() {}

//go:build unix

package daemon

import "os"

func printTo(to *os.File, lines string) { _, _ = to.WriteString(lines) }

// endWithLauncher does nothing, because here "offstage mcp" has become this process.
func endWithLauncher(func()) {}

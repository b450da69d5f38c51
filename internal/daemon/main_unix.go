//go:build unix

package daemon

import "os"

func say(to *os.File, lines string) { _, _ = to.WriteString(lines) }

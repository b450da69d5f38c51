//go:build unix

package daemon

const newline = "\n"

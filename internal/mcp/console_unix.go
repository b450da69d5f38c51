//go:build unix

package mcp

import "syscall"

func windowless() *syscall.SysProcAttr { return nil }

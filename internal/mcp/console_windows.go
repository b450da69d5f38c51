package mcp

import (
	"syscall"

	"golang.org/x/sys/windows"
)

// windowless keeps Windows from opening a console on the user's screen for a child. This process has none to share.
func windowless() *syscall.SysProcAttr {
	return &syscall.SysProcAttr{CreationFlags: windows.CREATE_NO_WINDOW}
}

//go:build unix

package proc

import (
	"os"
	"os/exec"
	"strconv"
	"syscall"
)

func startDetached(cmd *exec.Cmd) error {
	KeepFilesFromChildren()
	cmd.SysProcAttr = &syscall.SysProcAttr{Setsid: true}
	return cmd.Start()
}

func startDaemon(cmd *exec.Cmd, stderr *os.File) (*os.Process, error) {
	cmd.Stderr = stderr
	err := startDetached(cmd)
	return cmd.Process, err
}

// KeepFilesFromChildren sets close-on-exec on every open file except the standard three, so that this process's
// children do not receive the files that it inherited.
func KeepFilesFromChildren() {
	entries, _ := os.ReadDir("/dev/fd")
	for _, entry := range entries {
		if fd, _ := strconv.Atoi(entry.Name()); fd > 2 {
			syscall.CloseOnExec(fd)
		}
	}
}

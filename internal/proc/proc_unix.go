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

// KeepFilesFromChildren stops the files that this process inherited, other
// than the standard three, from passing on to what it starts.
func KeepFilesFromChildren() {
	entries, _ := os.ReadDir("/dev/fd")
	for _, entry := range entries {
		if fd, _ := strconv.Atoi(entry.Name()); fd > 2 {
			syscall.CloseOnExec(fd)
		}
	}
}

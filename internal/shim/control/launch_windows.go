package control

import (
	"io"
	"net"
	"os"
	"os/exec"
	"path/filepath"

	"github.com/offstage-dev/offstage/internal/home"
	"github.com/offstage-dev/offstage/internal/ipc"
	"github.com/offstage-dev/offstage/internal/proc"
	"github.com/offstage-dev/offstage/internal/shim"
)

func address(dir string) string { return home.PipeFor(dir) }

// launch returns once the shim has closed its output: it then listens, or has
// gone. One whose broker dies before that is abandoned, and ends by itself.
func launch(role, dir string) error {
	ready, theirs, err := os.Pipe()
	if err != nil {
		return err
	}
	defer ready.Close()
	c := shim.Command(role, dir)
	cmd := &exec.Cmd{Path: c.Path, Args: c.Args, Dir: filepath.VolumeName(c.Path) + `\`, Stdout: theirs}
	err = proc.StartDetached(cmd)
	if _ = theirs.Close(); err != nil {
		return err
	}
	_, _ = io.Copy(io.Discard, ready)
	return cmd.Process.Release()
}

func listen(dir string) (net.Listener, error) {
	defer os.Stdout.Close()
	return ipc.ListenAt(address(dir))
}

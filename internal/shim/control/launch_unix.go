//go:build unix

package control

import (
	"net"
	"os"
	"os/exec"
	"path/filepath"

	"github.com/offstage-dev/offstage/internal/ipc"
	"github.com/offstage-dev/offstage/internal/proc"
	"github.com/offstage-dev/offstage/internal/shim"
)

func address(dir string) string { return filepath.Join(dir, "control") }

// launch hands the shim a socket that already listens, so that from its first
// instant "nobody answers" can only mean that it has gone.
func launch(role, dir string) error {
	listener, err := ipc.ListenAt(address(dir))
	if err != nil {
		return err
	}
	defer listener.Close()
	socket, err := listener.File()
	if err != nil {
		return err
	}
	defer socket.Close()
	c := shim.Command(role, dir)
	cmd := &exec.Cmd{Path: c.Path, Args: c.Args, Dir: "/", ExtraFiles: []*os.File{socket}}
	if err := proc.StartDetached(cmd); err != nil {
		return err
	}
	go collect(cmd)
	return nil
}

// collect keeps an ended shim from staying a zombie, without spending a thread on the wait.
func collect(cmd *exec.Cmd) {
	if p, err := proc.Open(cmd.Process.Pid); err == nil {
		_ = p.Wait()
		_ = p.Close()
	}
	_ = cmd.Wait()
}

func listen(string) (net.Listener, error) {
	socket := os.NewFile(3, "control")
	defer socket.Close()
	return net.FileListener(socket)
}

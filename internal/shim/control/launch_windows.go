package control

import (
	"context"
	"io"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"time"

	"github.com/offstage-dev/offstage/internal/shim"
	"github.com/offstage-dev/offstage/internal/system/home"
	"github.com/offstage-dev/offstage/internal/system/ipc"
	"github.com/offstage-dev/offstage/internal/system/proc"
)

func address(dir string) string { return home.PipeFor(dir) }

// launch starts a shim and waits for it to close its standard output, which means that it is listening or has
// exited. If the broker dies before that, the shim finds itself abandoned and exits.
func launch(_ program, role, dir, _ string) error {
	ready, theirs, err := os.Pipe()
	if err != nil {
		return err
	}
	defer ready.Close()
	c := shim.Command(role, dir)
	cmd := &exec.Cmd{Path: c.Path, Args: c.Args, Dir: filepath.VolumeName(c.Path) + `\`, Stdout: theirs}
	cmd.Env = proc.Filter(c.Env, func(name string) bool { return !proc.BrokerOnly(name) })
	err = proc.StartDetached(cmd)
	if _ = theirs.Close(); err != nil {
		return err
	}
	defer time.AfterFunc(launchTimeout, func() { _ = cmd.Process.Kill() }).Stop()
	_, _ = io.Copy(io.Discard, ready)
	return cmd.Process.Release()
}

func listen(dir string) ([]net.Listener, error) {
	defer os.Stdout.Close()
	listener, err := ipc.ListenAt(address(dir))
	return []net.Listener{listener}, err
}

func dial(ctx context.Context, dir, _ string) (net.Conn, error) { return ipc.Dial(ctx, address(dir)) }

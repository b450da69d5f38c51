//go:build unix

package control

import (
	"context"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"

	"github.com/offstage-dev/offstage/internal/shim"
	"github.com/offstage-dev/offstage/internal/system/home"
	"github.com/offstage-dev/offstage/internal/system/ipc"
	"github.com/offstage-dev/offstage/internal/system/proc"
)

func address(dir string) string { return filepath.Join(dir, "control") }

// launch starts a shim and passes it sockets that are already listening. A refused connection therefore always
// means that the shim has exited, and never that it is still starting.
func launch(p program, role, dir, abstract string) error {
	c := shim.Command(role, dir)
	cmd := &exec.Cmd{Path: c.Path, Args: c.Args, Env: environment(c.Env), Dir: "/"}
	if p.path != "" {
		cmd.Path, cmd.Args[0], cmd.Env = p.path, p.path, append(cmd.Env, p.variable)
	}
	defer func() {
		for _, socket := range cmd.ExtraFiles {
			_ = socket.Close()
		}
	}()
	inherit := func(listener *net.UnixListener, err error) error {
		if err != nil {
			return err
		}
		defer listener.Close()
		socket, err := listener.File()
		if err == nil {
			cmd.ExtraFiles = append(cmd.ExtraFiles, socket)
		}
		return err
	}
	err := inherit(ipc.ListenAt(address(dir)))
	if err == nil && abstract != "" {
		err = inherit(net.ListenUnix("unix", &net.UnixAddr{Net: "unix", Name: abstract}))
	}
	if err != nil {
		return err
	}
	if err := proc.StartDetached(cmd); err != nil {
		return err
	}
	go reap(cmd)
	return nil
}

// environment returns a shim's environment. It omits the broker's settings and secrets, and makes sure that HOME
// is a folder in which a browser can start.
func environment(broker []string) []string {
	env := proc.Filter(broker, func(name string) bool { return !proc.BrokerOnly(name) })
	if dir := home.Writable(); dir != "" {
		env = append(env, "HOME="+dir)
	}
	return env
}

// reap waits for a shim so that it does not remain a zombie. Waiting on a proc.Process first avoids blocking a thread.
func reap(cmd *exec.Cmd) {
	if p, err := proc.Open(cmd.Process.Pid); err == nil {
		_ = p.Wait()
		_ = p.Close()
	}
	_ = cmd.Wait()
}

// listen returns the sockets that launch passed to this shim.
func listen(string) (listeners []net.Listener, err error) {
	last := uintptr(3)
	if runtime.GOOS == "linux" {
		last++ // the abstract socket
	}
	for fd := uintptr(3); fd <= last; fd++ {
		socket := os.NewFile(fd, "control")
		listener, err := net.FileListener(socket)
		if _ = socket.Close(); err != nil {
			return nil, err
		}
		listeners = append(listeners, listener)
	}
	return listeners, nil
}

// dial connects to the socket in a shim's folder. If that fails, as when the folder has been deleted, it tries
// the shim's abstract socket.
func dial(ctx context.Context, dir, abstract string) (net.Conn, error) {
	conn, err := ipc.Dial(ctx, address(dir))
	if err != nil && abstract != "" {
		if conn, err := ipc.Dial(ctx, abstract); err == nil {
			return conn, nil
		}
	}
	return conn, err
}

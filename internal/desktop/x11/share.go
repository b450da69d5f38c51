//go:build linux

package x11

import (
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"syscall"
	"time"

	"github.com/offstage-dev/offstage/internal/shim/control"
	"github.com/offstage-dev/offstage/internal/system/hint"
	"github.com/offstage-dev/offstage/internal/system/ipc"
	"github.com/offstage-dev/offstage/internal/system/proc"
)

var errNoServer = errors.New("the desktop has no X server")

// Viewer is a request to view the screen over VNC.
type Viewer struct {
	// Socket is the address at which the broker waits for this viewer's connection.
	Socket string
}

// Env returns the variables with which a program connects to the desktop.
func (d *Desktop) Env(_ control.None, env *map[string]string) error {
	d.mu.Lock()
	defer d.mu.Unlock()
	if *env = d.env; d.env == nil {
		return errNoServer
	}
	return nil
}

// Share runs x11vnc for one viewer, and returns when x11vnc exits or the viewer disconnects. The x11vnc process
// speaks VNC on its standard input and output, so it has no listener that others could connect to.
func (d *Desktop) Share(viewer Viewer, _ *control.None) error {
	x11vnc, err := hint.Find("x11vnc")
	if err != nil {
		return err
	}
	broker, err := net.Dial("unix", viewer.Socket)
	if err != nil {
		return err
	}
	defer broker.Close()
	if _, err := ipc.PeerPID(broker); err != nil {
		return err
	}
	ends, err := syscall.Socketpair(syscall.AF_UNIX, syscall.SOCK_STREAM|syscall.SOCK_CLOEXEC, 0)
	if err != nil {
		return err
	}
	_ = syscall.SetNonblock(ends[0], true)
	ours, theirs := os.NewFile(uintptr(ends[0]), "vnc"), os.NewFile(uintptr(ends[1]), "vnc")
	defer ours.Close()
	server, err := d.startVNC(x11vnc, theirs)
	if _ = theirs.Close(); err != nil {
		return err
	}

	left := make(chan struct{})
	go func() { _, _ = io.Copy(broker, ours) }()
	go func() { _, _ = io.Copy(ours, broker); close(left) }()
	select {
	case <-server.Done():
		return fmt.Errorf("x11vnc exited with status %d", server.Wait())
	case <-left:
	}
	_ = ours.Close() // this makes x11vnc exit
	select {
	case <-server.Done():
	case <-time.After(proc.Grace):
		d.tree.Signal(server, syscall.SIGKILL)
	}
	return nil
}

func (d *Desktop) startVNC(x11vnc string, stream *os.File) (*proc.Child, error) {
	devNull, err := os.OpenFile(os.DevNull, os.O_WRONLY, 0)
	if err != nil {
		return nil, err
	}
	defer devNull.Close()
	d.mu.Lock()
	defer d.mu.Unlock()
	if d.env == nil {
		return nil, errNoServer
	}
	args := []string{
		x11vnc, "-norc", "-inetd", "-quiet", "-nopw", "-nonap", "-nocmds", "-noremote", "-display", d.server.Display(),
		"-noshm",                       // a scrub kills x11vnc, which would leak its shared memory
		"-repeat", "-nosel", "-nodpms", // leave the lease's key repeat, clipboard and screen saver alone
		"-nowf", "-noscr", "-nobell", // these features guess what windows do, and grab the server to do so
		"-viewonly", "-sb", "0", // input goes to the X server directly, so x11vnc must not slow down for the lack of it
	}
	// Pass none of the user's variables, because x11vnc refuses to start if one of them mentions Wayland.
	return d.tree.Start(proc.Command{
		Path: x11vnc, Args: args, Env: []string{"XAUTHORITY=" + d.env["XAUTHORITY"], "HOME=" + d.dir},
		Files: []*os.File{stream, stream, devNull}, Tethered: true,
	})
}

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

	"github.com/offstage-dev/offstage/internal/hint"
	"github.com/offstage-dev/offstage/internal/ipc"
	"github.com/offstage-dev/offstage/internal/proc"
	"github.com/offstage-dev/offstage/internal/shim/control"
)

// Viewer asks for the screen over VNC.
type Viewer struct {
	// Socket is where the broker waits for this one stream.
	Socket string
	// Control lets the viewer use the mouse and the keyboard.
	Control bool
}

// Share runs an x11vnc for one viewer, and returns when either has gone. It
// speaks on its standard files, so that there is no listener to find.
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
	server, err := d.startVNC(x11vnc, viewer.Control, theirs)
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
	_ = ours.Close() // on which it lets go of any key that was down, and exits
	select {
	case <-server.Done():
	case <-time.After(proc.Grace):
		d.tree.Signal(server, syscall.SIGKILL)
	}
	return nil
}

func (d *Desktop) startVNC(x11vnc string, control bool, stream *os.File) (*proc.Child, error) {
	nothing, err := os.OpenFile(os.DevNull, os.O_WRONLY, 0)
	if err != nil {
		return nil, err
	}
	defer nothing.Close()
	d.mu.Lock()
	defer d.mu.Unlock()
	if d.server == nil {
		return nil, errors.New("the desktop has no X server")
	}
	args := []string{
		x11vnc, "-norc", "-inetd", "-quiet", "-nopw", "-nonap", "-nocmds", "-noremote", "-display", d.server.Display(),
		"-noshm",                       // a scrub kills it, which would leave its segments behind
		"-repeat", "-nosel", "-nodpms", // the tenant's key repeat, clipboard and screen saver are not its business
		"-nowf", "-noscr", "-nobell", // these guess at what windows do, and grab the server to do so
	}
	if control {
		args = append(args, "-xkb", "-add_keysyms", "-clear_keys")
	} else {
		args = append(args, "-viewonly")
	}
	// None of the user's variables: it refuses to start if one of them mentions Wayland.
	return d.tree.Start(proc.Command{
		Path: x11vnc, Args: args, Env: []string{"XAUTHORITY=" + os.Getenv("XAUTHORITY"), "HOME=" + d.dir},
		Files: []*os.File{stream, stream, nothing}, Tethered: true,
	})
}

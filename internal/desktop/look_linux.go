package desktop

import (
	"cmp"
	"context"
	"crypto/rand"
	"fmt"
	"net"

	"github.com/offstage-dev/offstage/internal/desktop/x11"
	"github.com/offstage-dev/offstage/internal/hint"
	"github.com/offstage-dev/offstage/internal/ipc"
	"github.com/offstage-dev/offstage/internal/shim/control"
)

func (p *Pool) running(name string) (*control.Shim, error) {
	if s := p.shim(name); s != nil {
		return s, nil
	}
	return nil, fmt.Errorf("desktop %s has died", name)
}

// Picture returns a desktop as a PNG, shrunk towards width unless that is 0.
func (p *Pool) Picture(ctx context.Context, name string, width int) ([]byte, error) {
	s, err := p.running(name)
	if err != nil {
		return nil, err
	}
	return control.Call[[]byte](ctx, s, "Desktop1.Picture", width)
}

// CannotShare says why Share would fail, if it would.
func CannotShare() error {
	_, err := hint.Find("x11vnc")
	return err
}

// Share returns a stream to a VNC server for a desktop, which ends when the stream is closed.
func (p *Pool) Share(ctx context.Context, name string, withControl bool) (net.Conn, error) {
	s, err := p.running(name)
	if err != nil {
		return nil, err
	}
	// The shim calls back, so that nothing ever listens that would show the screen to a caller.
	socket := "@offstage/viewer/" + rand.Text()
	listener, err := net.Listen("unix", socket)
	if err != nil {
		return nil, err
	}
	defer listener.Close()
	sharing, fail := context.WithCancelCause(ctx)
	defer fail(nil)
	go func() {
		_, err := control.Call[control.None](sharing, s, "Desktop1.Share", x11.Viewer{Socket: socket, Control: withControl})
		fail(err)
		_ = listener.Close()
	}()
	for {
		conn, err := listener.Accept()
		if err != nil {
			return nil, fmt.Errorf("cannot share desktop %s: %w", name, cmp.Or(context.Cause(sharing), err))
		}
		if pid, err := ipc.PeerPID(conn); err == nil && pid == s.ID.PID {
			return conn, nil
		}
		_ = conn.Close()
	}
}

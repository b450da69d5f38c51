package desktop

import (
	"cmp"
	"context"
	"crypto/rand"
	"fmt"
	"net"

	"github.com/offstage-dev/offstage/internal/desktop/x11"
	"github.com/offstage-dev/offstage/internal/shim/control"
	"github.com/offstage-dev/offstage/internal/system/hint"
	"github.com/offstage-dev/offstage/internal/system/ipc"
	"github.com/offstage-dev/offstage/protocol"
)

// CannotShare returns the reason why Pool.Share would fail for a kind of desktop, or nil if sharing is available.
func CannotShare(kind string) error {
	if kind == protocol.Wayland {
		return nil
	}
	_, err := hint.Find("x11vnc")
	return err
}

func (k *x11Kind) Share(ctx context.Context, name string) (net.Conn, error) {
	s, err := k.running(name)
	if err != nil {
		return nil, err
	}
	// The shim connects to the broker, so there is never a listener that would show the screen to whoever connects.
	socket := "@offstage/viewer/" + rand.Text()
	listener, err := net.Listen("unix", socket)
	if err != nil {
		return nil, err
	}
	defer listener.Close()
	sharing, fail := context.WithCancelCause(ctx)
	defer fail(nil)
	go func() {
		_, err := control.Call[control.None](sharing, s, "Desktop1.Share", x11.Viewer{Socket: socket})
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

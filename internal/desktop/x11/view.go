//go:build linux

package x11

import (
	"context"
	"errors"
	"fmt"
	"net"
	"os"
	"slices"
	"time"

	"github.com/jezek/xgb"
	"github.com/jezek/xgb/res"
	"github.com/jezek/xgb/xproto"

	"github.com/offstage-dev/offstage/internal/desktop/session"
	"github.com/offstage-dev/offstage/internal/desktop/xvfb"
	"github.com/offstage-dev/offstage/internal/system/proc"
)

// connectTimeout limits the wait for a server that a client has grabbed, or that is stopped.
const connectTimeout = 30 * time.Second

var (
	errDisconnected = errors.New("the X server closed the connection")
	errWMEnded      = errors.New("the window manager has ended")
)

// view is the shim's own connection to its X server.
type view struct {
	x     *xgb.Conn
	root  xproto.Window
	mask  uint32 // the bits of a window's id that do not identify its client
	close func()
}

// connect opens a connection to s, which is closed when ctx ends. It returns nil and no error if s is nil.
func connect(ctx context.Context, s *xvfb.Server) (*view, error) {
	if s == nil {
		return nil, nil
	}
	// The abstract socket is there even where /tmp/.X11-unix cannot be written.
	conn, err := net.Dial("unix", "@"+s.Socket())
	if err != nil {
		return nil, err
	}
	stop := context.AfterFunc(ctx, func() { _ = conn.Close() })
	_ = conn.SetDeadline(time.Now().Add(connectTimeout))
	x, err := xgb.NewConnNet(conn)
	if err != nil {
		stop()
		_ = conn.Close()
		return nil, fmt.Errorf("cannot connect to display %s: %w", s.Display(), err)
	}
	setup := xproto.Setup(x)
	v := &view{x: x, root: setup.Roots[0].Root, mask: setup.ResourceIdMask, close: func() { stop(); x.Close() }}
	// By the end of these round trips, the server has also cleaned up after any client that died earlier.
	if err := res.Init(x); err != nil {
		v.close()
		return nil, err
	}
	_ = conn.SetDeadline(time.Time{})
	return v, nil
}

// windows lists the top-level windows that are not our own. Windows of the window manager, and of services that
// the bus started, count as our own. A client's window inside a window manager's frame does not.
func (v *view) windows() (theirs []xproto.Window, err error) {
	top, err := xproto.QueryTree(v.x, v.root).Reply()
	if err != nil || len(top.Children) == 0 {
		return nil, err
	}
	ours, err := v.ownClients()
	if err != nil {
		return nil, err
	}
	for level := top.Children; len(level) > 0; {
		var asked []xproto.QueryTreeCookie
		for _, w := range level {
			if ours[uint32(w)&^v.mask] {
				asked = append(asked, xproto.QueryTree(v.x, w))
			} else {
				theirs = append(theirs, w)
			}
		}
		level = nil
		for _, cookie := range asked {
			if inside, err := cookie.Reply(); err == nil { // an error means that the window has just been destroyed
				level = append(level, inside.Children...)
			}
		}
	}
	return theirs, nil
}

// clientPIDs returns the pid of each client, by the base of its windows' ids.
func (v *view) clientPIDs() (map[uint32]int, error) {
	reply, err := res.QueryClientIds(v.x, 1, []res.ClientIdSpec{{Mask: res.ClientIdMaskLocalClientPID}}).Reply()
	if err != nil {
		return nil, err
	}
	pids := map[uint32]int{}
	for _, id := range reply.Ids {
		if len(id.Value) == 1 {
			pids[id.Spec.Client] = int(id.Value[0])
		}
	}
	return pids, nil
}

func (v *view) ownClients() (map[uint32]bool, error) {
	pids, err := v.clientPIDs()
	ours := map[uint32]bool{0: true} // the server itself
	for client, pid := range pids {
		ours[client] = pid == os.Getpid() || slices.Contains(proc.Ancestors(pid), os.Getpid())
	}
	return ours, err
}

// programs returns the names of the programs that own the windows, omitting any that are not visible in /proc.
func (v *view) programs() (names []string, err error) {
	windows, err := v.windows()
	if err != nil {
		return nil, err
	}
	pids, err := v.clientPIDs()
	var owners []int
	for _, w := range windows {
		owners = append(owners, pids[uint32(w)&^v.mask])
	}
	return session.ProgramNames(owners), err
}

func (v *view) awaitEmpty() error {
	err := xproto.ChangeWindowAttributesChecked(v.x, v.root, xproto.CwEventMask, []uint32{xproto.EventMaskSubstructureNotify}).Check()
	for err == nil {
		var windows []xproto.Window
		if windows, err = v.windows(); len(windows) == 0 {
			break
		}
		err = v.awaitDestroyNotify()
	}
	return err
}

func (v *view) awaitDestroyNotify() error {
	for {
		switch event, err := v.x.WaitForEvent(); event.(type) {
		case xproto.DestroyNotifyEvent:
			return nil
		case nil:
			if err == nil {
				return errDisconnected
			}
		}
	}
}

func (v *view) clear() error {
	for {
		windows, err := v.windows()
		if len(windows) == 0 {
			return err
		}
		for _, w := range windows {
			_ = xproto.KillClientChecked(v.x, uint32(w)).Check() // this fails if the window's client was killed earlier in the loop
		}
	}
}

// awaitManaged maps a window, and waits until the window manager has framed it.
func (v *view) awaitManaged(wmEnded <-chan struct{}) error {
	probe, err := xproto.NewWindowId(v.x)
	if err != nil {
		return err
	}
	xproto.CreateWindow(v.x, 0, probe, v.root, 0, 0, 1, 1, 0, xproto.WindowClassInputOutput, 0, 0, nil)
	xproto.MapWindow(v.x, probe)
	for {
		tree, err := xproto.QueryTree(v.x, probe).Reply()
		if err != nil {
			return err
		}
		if tree.Parent != v.root {
			return xproto.DestroyWindowChecked(v.x, probe).Check()
		}
		// Openbox may not handle an event that arrived during its startup until another event arrives, so send one.
		xproto.ConfigureWindow(v.x, probe, xproto.ConfigWindowX, []uint32{0})
		select {
		case <-wmEnded:
			return errWMEnded
		case <-time.After(3 * time.Millisecond):
		}
	}
}

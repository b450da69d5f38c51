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

	"github.com/offstage-dev/offstage/internal/desktop/xvfb"
	"github.com/offstage-dev/offstage/internal/proc"
)

// connectPatience bounds the wait for a server that a client has grabbed, or that is stopped.
const connectPatience = 30 * time.Second

var (
	errCut     = errors.New("the X server closed the connection")
	errWMEnded = errors.New("the window manager has ended")
)

// view is a connection of the shim's own to its X server.
type view struct {
	x     *xgb.Conn
	root  xproto.Window
	mask  uint32 // the bits of a window's id that do not name its client
	close func()
}

// connect gives nil if there is no server. The view is cut when ctx ends.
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
	_ = conn.SetDeadline(time.Now().Add(connectPatience))
	x, err := xgb.NewConnNet(conn)
	if err != nil {
		stop()
		_ = conn.Close()
		return nil, fmt.Errorf("cannot connect to display %s: %w", s.Display(), err)
	}
	setup := xproto.Setup(x)
	v := &view{x: x, root: setup.Roots[0].Root, mask: setup.ResourceIdMask, close: func() { stop(); x.Close() }}
	// By the end of these round trips the server has also seen off any client that had died before.
	if err := res.Init(x); err != nil {
		v.close()
		return nil, err
	}
	_ = conn.SetDeadline(time.Time{})
	return v, nil
}

// windows lists the top-level windows that are not our own. The window manager's
// and those of what the bus started are ours; a window in one of its frames is not.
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
			if inside, err := cookie.Reply(); err == nil { // or it has just gone
				level = append(level, inside.Children...)
			}
		}
	}
	return theirs, nil
}

func (v *view) ownClients() (map[uint32]bool, error) {
	reply, err := res.QueryClientIds(v.x, 1, []res.ClientIdSpec{{Mask: res.ClientIdMaskLocalClientPID}}).Reply()
	if err != nil {
		return nil, err
	}
	ours := map[uint32]bool{0: true} // the server itself
	for _, id := range reply.Ids {
		if len(id.Value) == 1 {
			pid := int(id.Value[0])
			ours[id.Spec.Client] = pid == os.Getpid() || slices.Contains(proc.Ancestors(pid), os.Getpid())
		}
	}
	return ours, nil
}

func (v *view) awaitEmpty() error {
	err := xproto.ChangeWindowAttributesChecked(v.x, v.root, xproto.CwEventMask, []uint32{xproto.EventMaskSubstructureNotify}).Check()
	for err == nil {
		var windows []xproto.Window
		if windows, err = v.windows(); len(windows) == 0 {
			break
		}
		err = v.awaitDeparture()
	}
	return err
}

func (v *view) awaitDeparture() error {
	for {
		switch event, err := v.x.WaitForEvent(); event.(type) {
		case xproto.DestroyNotifyEvent:
			return nil
		case nil:
			if err == nil {
				return errCut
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
			_ = xproto.KillClientChecked(v.x, uint32(w)).Check() // it fails if an earlier one took this window too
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
		// Openbox can sit on an event that came while it started, until another does.
		xproto.ConfigureWindow(v.x, probe, xproto.ConfigWindowX, []uint32{0})
		select {
		case <-wmEnded:
			return errWMEnded
		case <-time.After(3 * time.Millisecond):
		}
	}
}

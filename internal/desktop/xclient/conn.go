//go:build linux

// Package xclient connects to a lease's X desktop as an ordinary client. It has what typing, pointing and the
// clipboard share: the connection, the right to send input, and ways to wait for other programs.
package xclient

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"strings"

	"github.com/jezek/xgb"
	"github.com/jezek/xgb/xproto"
)

// ErrDisconnected means that the X server has closed the connection, as it does once the lease has ended.
var ErrDisconnected = errors.New("the desktop has gone, because its lease ended or its X server exited")

// eventBuffer is how many unread events a connection keeps. It drops later ones.
const eventBuffer = 4096

// Conn is a connection to an X server. Use it from one goroutine, and for one task: Close undoes what the task
// has claimed.
type Conn struct {
	X    *xgb.Conn
	Root xproto.Window
	// Events delivers property, selection, destruction and client messages, and those of extensions. It is closed with the connection.
	Events <-chan xgb.Event

	socket net.Conn
	stop   func() bool
	atoms  map[string]xproto.Atom
	pings  uint32
	// wmSilent means that the last AwaitWM ran out of time.
	wmSilent bool
}

// Dial connects to the desktop that a lease's DISPLAY and XAUTHORITY name.
//
// When ctx ends, the methods that wait return its error. The connection is cut a moment later, so that the caller
// can first release the keys and buttons that it holds.
func Dial(ctx context.Context, env map[string]string) (*Conn, error) {
	display := env["DISPLAY"]
	// The abstract socket is there even where /tmp/.X11-unix cannot be written, and the file is there even in
	// another network namespace.
	path := "/tmp/.X11-unix/X" + strings.TrimPrefix(display, ":")
	socket, err := net.Dial("unix", "@"+path)
	if err != nil {
		if socket, err = net.Dial("unix", path); err != nil {
			return nil, fmt.Errorf("cannot connect to display %s: %w", display, err)
		}
	}
	c := &Conn{socket: socket, atoms: map[string]xproto.Atom{}, stop: cutAfter(ctx, socket)}
	if c.X, err = handshake(socket, env["XAUTHORITY"]); err != nil {
		c.stop()
		_ = socket.Close()
		return nil, fmt.Errorf("cannot connect to display %s: %w", display, err)
	}
	c.Root = xproto.Setup(c.X).Roots[0].Root
	events := make(chan xgb.Event, eventBuffer)
	c.Events = events
	go c.readEvents(events)
	return c, nil
}

// Close disconnects, once the server has carried out every request.
func (c *Conn) Close() {
	_ = c.Sync()
	c.stop()
	_ = c.socket.Close()
}

// Sync waits until the server has carried out every request so far.
func (c *Conn) Sync() error {
	if _, err := xproto.GetInputFocus(c.X).Reply(); err != nil {
		return ErrDisconnected
	}
	return nil
}

// Explain returns the reason for a task's error, if that is a cancellation or a lost connection, and otherwise the
// error itself.
func (c *Conn) Explain(ctx context.Context, err error) error {
	switch {
	case err == nil:
		return nil
	case ctx.Err() != nil:
		return context.Cause(ctx)
	case errors.Is(err, io.EOF) || c.Sync() != nil:
		return ErrDisconnected
	}
	return err
}

// readEvents must never block, because xgb reads no replies while its own queue of events is full.
func (c *Conn) readEvents(events chan<- xgb.Event) {
	defer close(events)
	for {
		switch event, err := c.X.WaitForEvent(); event.(type) {
		case nil:
			if err == nil {
				return
			}
		case xproto.ClientMessageEvent, xproto.PropertyNotifyEvent, xproto.DestroyNotifyEvent,
			xproto.SelectionNotifyEvent, xproto.SelectionRequestEvent, xproto.SelectionClearEvent, ExtensionEvent:
			select {
			case events <- event:
			default:
			}
		}
	}
}

//go:build linux

package seat

import (
	"context"
	"errors"
	"fmt"
	"image"
	"net"
	"time"

	"github.com/offstage-dev/offstage/internal/desktop/keysym"
	"github.com/offstage-dev/offstage/internal/desktop/wayland"
	"github.com/offstage-dev/offstage/internal/shim/jsonrpc"
)

// Client sends input to a desktop. Each method returns once the compositor has passed the input on. When the
// connection ends, the seat releases the client's turn, modifiers and buttons.
type Client struct {
	rpc  *jsonrpc.Client
	stop func() bool
}

// Dial connects to the seat of the desktop whose Wayland socket is at display. The connection is closed when ctx ends.
func Dial(ctx context.Context, display string) (*Client, error) {
	conn, err := net.Dial("unix", Socket(display))
	if err != nil {
		return nil, fmt.Errorf("cannot reach the desktop's keyboard and pointer: %w", err)
	}
	rpc := jsonrpc.NewClient(conn)
	return &Client{rpc: rpc, stop: context.AfterFunc(ctx, func() { _ = rpc.Close() })}, nil
}

// Close disconnects.
func (c *Client) Close() {
	c.stop()
	_ = c.rpc.Close()
}

func (c *Client) call(method string, args, result any) error {
	err := c.rpc.Call(service+"."+method, args, result)
	if _, answered := errors.AsType[jsonrpc.ServerError](err); err != nil && !answered {
		return wayland.ErrDisconnected
	}
	return err
}

// Take waits until no other client is sending input, and keeps the others waiting until Yield or Close.
func (c *Client) Take(ctx context.Context) error {
	for {
		var ours bool
		if err := c.call("Turn", true, &ours); err != nil || ours {
			return err
		}
		select {
		case <-time.After(10 * time.Millisecond):
		case <-ctx.Done():
			return ctx.Err()
		}
	}
}

// Yield undoes Take.
func (c *Client) Yield() { _ = c.call("Turn", false, new(bool)) }

// Hold presses these modifiers, and releases the others.
func (c *Client) Hold(modifiers keysym.Chord) error { return c.call("Hold", modifiers, &none{}) }

// Press presses and releases up to MaxChords chords. Caps Lock and Num Lock count only if useLocks is set.
func (c *Client) Press(chords []keysym.Chord, useLocks bool) error {
	return c.call("Press", strokes{chords, useLocks}, &none{})
}

// Move moves the pointer to a point of a screen whose size is given in the same units.
func (c *Client) Move(to, screen image.Point) error {
	return c.call("Move", motion{to, screen}, &none{})
}

// Button presses or releases a button, as X numbers them. Pressing one of the wheel's four turns it by a notch.
func (c *Client) Button(button byte, down bool) error {
	return c.call("Button", press{button, down}, &none{})
}

// Tap presses and releases a button a number of times, in quick succession.
func (c *Client) Tap(button byte, times uint8) error {
	return c.call("Tap", taps{button, times}, &none{})
}

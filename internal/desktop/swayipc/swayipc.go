//go:build linux

// Package swayipc asks sway about its windows, and gives it commands, as swaymsg does. The manual page sway-ipc(7)
// describes the protocol.
package swayipc

import (
	"context"
	"encoding/binary"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net"
	"path/filepath"

	"github.com/offstage-dev/offstage/internal/desktop/wayland"
)

const (
	magic = "i3-ipc"

	runCommand, subscribe, getTree = 0, 2, 4
)

// Socket returns the path of the IPC socket of a desktop's sway, given the path of its Wayland socket.
func Socket(display string) string { return filepath.Join(filepath.Dir(display), "ipc") }

// Conn is a connection to sway. Use it from one goroutine.
type Conn struct {
	socket net.Conn
	stop   func() bool
}

// Dial connects to the sway whose Wayland socket is at display. The connection is closed when ctx ends.
func Dial(ctx context.Context, display string) (*Conn, error) {
	socket, err := net.Dial("unix", Socket(display))
	if err != nil {
		return nil, fmt.Errorf("cannot connect to the desktop's compositor: %w", err)
	}
	return &Conn{socket: socket, stop: context.AfterFunc(ctx, func() { _ = socket.Close() })}, nil
}

// Close disconnects.
func (c *Conn) Close() {
	c.stop()
	_ = c.socket.Close()
}

func (c *Conn) call(kind uint32, payload string, reply any) error {
	message := binary.NativeEndian.AppendUint32([]byte(magic), uint32(len(payload)))
	message = append(binary.NativeEndian.AppendUint32(message, kind), payload...)
	if _, err := c.socket.Write(message); err != nil {
		return wayland.ErrDisconnected
	}
	return c.read(reply)
}

func (c *Conn) read(reply any) error {
	var head [len(magic) + 8]byte
	if _, err := io.ReadFull(c.socket, head[:]); err != nil {
		return wayland.ErrDisconnected
	}
	body := make([]byte, binary.NativeEndian.Uint32(head[len(magic):]))
	if _, err := io.ReadFull(c.socket, body); err != nil {
		return wayland.ErrDisconnected
	}
	return json.Unmarshal(body, reply)
}

// Run runs a command.
func (c *Conn) Run(command string) error {
	var results []struct {
		Success bool
		Error   string
	}
	err := c.call(runCommand, command, &results)
	for _, result := range results {
		if !result.Success {
			return errors.New(result.Error)
		}
	}
	return err
}

// Subscribe makes the connection receive an event for each change to a window. Only AwaitEvent may follow it.
func (c *Conn) Subscribe() error { return c.call(subscribe, `["window"]`, new(struct{})) }

// AwaitEvent waits for the next event.
func (c *Conn) AwaitEvent() error { return c.read(new(struct{})) }

package devtools

import (
	"bufio"
	"context"
	"errors"
	"io"
	"net"

	"github.com/offstage-dev/offstage/internal/browser/devtools/channel"
	"github.com/offstage-dev/offstage/internal/browser/devtools/hub"
	"github.com/offstage-dev/offstage/internal/shim/control"
)

// BehindShim reports whether the browser at address has no port, so that its shim is the only way to it.
func BehindShim(address string) bool { return control.IsStreamAddress(address) }

// OpenHub connects to the hub in a browser's shim. The connection then carries CDP in the hub's format.
func OpenHub(ctx context.Context, address string, request hub.Request) (net.Conn, hub.Answer, error) {
	conn, err := control.OpenStream(ctx, address)
	if err != nil {
		return nil, hub.Answer{}, err
	}
	stop := context.AfterFunc(ctx, func() { _ = conn.Close() })
	answer, err := hub.Open(conn, request)
	if !stop() {
		err = ctx.Err()
	} else if errors.Is(err, io.EOF) {
		err = ErrClosed
	}
	if err != nil {
		_ = conn.Close()
		return nil, answer, err
	}
	return conn, answer, nil
}

func dialShim(ctx context.Context, address string, request hub.Request) (*Conn, hub.Answer, error) {
	conn, answer, err := OpenHub(ctx, address, request)
	if err != nil {
		return nil, answer, Unreachable(err)
	}
	return &Conn{channel.New(stream{conn: conn, in: bufio.NewReader(conn), writing: make(chan struct{}, 1)})}, answer, nil
}

// stream is a connection to a hub.
type stream struct {
	conn    net.Conn
	in      *bufio.Reader
	writing chan struct{} // full while a message is being written
}

func (s stream) Read() ([]byte, error) { return hub.Read(s.in, MaxMessage) }

// Write closes the connection if ctx ends during the write, because nothing can follow half a message.
func (s stream) Write(ctx context.Context, text []byte) error {
	select {
	case s.writing <- struct{}{}:
		defer func() { <-s.writing }()
	case <-ctx.Done():
		return ctx.Err()
	}
	defer context.AfterFunc(ctx, s.Close)()
	return hub.Write(s.conn, text)
}

func (s stream) Close() { _ = s.conn.Close() }

package control

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"net/url"
	"strings"

	"github.com/offstage-dev/offstage/internal/system/ipc"
)

// A stream is a connection to a shim's control socket that carries the service's own protocol instead of calls. It
// begins with a byte that no call begins with. Unlike a broker's connection, it does not keep the shim running.

const (
	streamStart  = 0x01
	streamScheme = "shim:"
)

// Streamer is implemented by a service that accepts streams.
type Streamer interface {
	// ServeStream serves a connection that OpenStream made, and closes it.
	ServeStream(io.ReadWriteCloser)
}

// StreamAddress returns the address with which OpenStream reaches this shim. No other shim ever has the same one.
func (s *Server) StreamAddress() string {
	places := url.Values{"dir": {s.dir}}
	if len(s.listeners) > 1 {
		places.Set("abstract", s.listeners[1].Addr().String())
	}
	return streamScheme + places.Encode()
}

// IsStreamAddress reports whether StreamAddress returned address.
func IsStreamAddress(address string) bool { return strings.HasPrefix(address, streamScheme) }

// OpenStream opens a stream to the shim at address. Each end checks that the other belongs to the same user.
func OpenStream(ctx context.Context, address string) (net.Conn, error) {
	places, err := url.ParseQuery(strings.TrimPrefix(address, streamScheme))
	if err != nil {
		return nil, fmt.Errorf("%q is not the address of a shim: %w", address, err)
	}
	conn, err := dial(ctx, places.Get("dir"), places.Get("abstract"))
	if errors.Is(err, ipc.ErrAbsent) {
		return nil, ErrGone
	} else if err != nil {
		return nil, err
	}
	if _, err := conn.Write([]byte{streamStart}); err != nil {
		_ = conn.Close()
		return nil, ErrGone
	}
	return conn, nil
}

//go:build linux

package xclient

import (
	"encoding/binary"
	"fmt"
	"io"
	"net"
	"os"
	"slices"

	"github.com/jezek/xgb"
)

// handshake opens an X connection with the cookie in a lease's Xauthority file.
func handshake(socket net.Conn, authority string) (*xgb.Conn, error) {
	xgb.Logger.SetOutput(io.Discard) // it logs every disconnection
	file, err := os.ReadFile(authority)
	if err != nil {
		return nil, fmt.Errorf("cannot read the desktop's cookie: %w", err)
	}
	// An entry is a 16-bit family, and then the host, display, kind and cookie, each after its 16-bit length.
	var fields [4][]byte
	rest := file[min(2, len(file)):]
	for i := range fields {
		if len(rest) < 2 || len(rest) < 2+int(binary.BigEndian.Uint16(rest)) {
			return nil, fmt.Errorf("the desktop's cookie in %s is damaged; take a new lease", authority)
		}
		end := 2 + int(binary.BigEndian.Uint16(rest))
		fields[i], rest = rest[2:end], rest[end:]
	}
	return xgb.NewConnNet(&withCookie{Conn: socket, kind: fields[2], cookie: fields[3]})
}

// withCookie puts a cookie in the first message that xgb sends. By itself xgb takes one only from this process's
// XAUTHORITY, which belongs to another desktop.
type withCookie struct {
	net.Conn
	kind, cookie []byte
	sent         bool
}

func (c *withCookie) Write(message []byte) (int, error) {
	if c.sent {
		return c.Conn.Write(message)
	}
	c.sent = true
	head := slices.Clone(message[:12])
	xgb.Put16(head[6:], uint16(len(c.kind)))
	xgb.Put16(head[8:], uint16(len(c.cookie)))
	padded := func(field []byte) []byte { return slices.Concat(field, make([]byte, xgb.Pad(len(field))-len(field))) }
	_, err := c.Conn.Write(slices.Concat(head, padded(c.kind), padded(c.cookie)))
	return len(message), err
}

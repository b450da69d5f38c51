package rig

import (
	"bufio"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/offstage-dev/offstage/internal/system/ipc"
)

// Conn is a raw connection to the broker, for tests of the wire protocol.
type Conn struct {
	net.Conn
	t     testing.TB
	lines *bufio.Reader
}

// Dial connects to the running broker. The connection is closed when the test ends.
func (r *Rig) Dial() *Conn {
	r.t.Helper()
	conn, err := ipc.Dial(r.Context(), r.Pipe)
	Check(r.t, err)
	r.t.Cleanup(func() { _ = conn.Close() })
	return &Conn{Conn: conn, t: r.t, lines: bufio.NewReader(conn)}
}

// Sendf writes a formatted line, followed by a line feed.
func (c *Conn) Sendf(format string, args ...any) {
	c.t.Helper()
	_ = c.SetWriteDeadline(time.Now().Add(Timeout))
	_, err := io.WriteString(c, fmt.Sprintf(format, args...)+"\n")
	Check(c.t, err)
}

// Receive reads a line, and returns it without its line feed.
func (c *Conn) Receive() string {
	c.t.Helper()
	_ = c.SetReadDeadline(time.Now().Add(Timeout))
	line, err := c.lines.ReadString('\n')
	if err != nil {
		c.t.Fatalf("no reply came: %v, after %q", err, line)
	}
	return strings.TrimSuffix(line, "\n")
}

// Askf sends a line and returns the next one that comes.
func (c *Conn) Askf(format string, args ...any) string {
	c.t.Helper()
	c.Sendf(format, args...)
	return c.Receive()
}

// Rest waits for the broker to close the connection, and returns the data that had not been read yet.
func (c *Conn) Rest() string {
	c.t.Helper()
	_ = c.SetReadDeadline(time.Now().Add(Timeout))
	rest, err := io.ReadAll(c.lines)
	if timeout, ok := errors.AsType[net.Error](err); ok && timeout.Timeout() || errors.Is(err, os.ErrDeadlineExceeded) {
		c.t.Fatalf("the broker did not close the connection; it sent %q", tail(string(rest)))
	}
	return string(rest)
}

// Decode reads JSON text as a T.
func Decode[T any](t testing.TB, text string) (value T) {
	t.Helper()
	if err := json.Unmarshal([]byte(text), &value); err != nil {
		t.Fatalf("%v, in %s", err, tail(text))
	}
	return value
}

package pipe

import (
	"bufio"
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"net"
	"os"
	"sync"
	"time"

	"github.com/offstage-dev/offstage/internal/broker"
	"github.com/offstage-dev/offstage/internal/ipc"
	"github.com/offstage-dev/offstage/internal/lease"
	"github.com/offstage-dev/offstage/internal/server/wire"
	"github.com/offstage-dev/offstage/protocol"
)

// connection handles one client's requests in order, but for leases that wait.
type connection struct {
	server  *Server
	conn    net.Conn
	pid     int
	session *broker.Session

	// present ends when the client has gone, or is being seen off.
	present  context.Context
	leave    context.CancelFunc
	helpers  sync.WaitGroup // waiting leases, and the watch
	watching bool

	writing sync.Mutex
	cutOff  bool // guarded by writing

	mu    sync.Mutex
	waits map[*broker.Pending]string // each with its request's id
}

func (c *connection) serve(ctx context.Context) {
	c.present, c.leave = context.WithCancel(context.Background())
	lines := make(chan []byte, 8)
	var readErr error
	go func() {
		defer close(lines)
		readErr = c.read(lines)
	}()
	for more := true; more; {
		select {
		case line, open := <-lines:
			if more = open; open {
				c.handle(ctx, line)
			} else if errors.Is(readErr, bufio.ErrTooLong) {
				c.reply(nil, nil, protocol.Errorf(protocol.TooLong, "a request has at most %d bytes", protocol.MaxRequest))
			}
		case <-ctx.Done():
			more = false
		}
	}
	c.leave()
	c.session.Close()
	c.helpers.Wait()
	_ = c.conn.Close()
	for range lines { // let the reader end
		continue
	}
}

// read runs beside the handler, so that a client's going is noticed during a slow start.
func (c *connection) read(lines chan<- []byte) error {
	scanner := bufio.NewScanner(c.conn)
	scanner.Buffer(nil, protocol.MaxRequest+1)
	scanner.Split(func(data []byte, _ bool) (int, []byte, error) {
		return bufio.ScanLines(data, false) // an unfinished last line is dropped
	})
	for scanner.Scan() {
		if len(bytes.Trim(scanner.Bytes(), " ")) > 0 {
			lines <- bytes.Clone(scanner.Bytes())
		}
	}
	if !errors.Is(scanner.Err(), bufio.ErrTooLong) && ipc.HungUp(c.conn) {
		c.leave()
	}
	return scanner.Err()
}

func (c *connection) reply(id json.RawMessage, body any, err error) {
	// Those whom a stop overtakes get no answer, as with tbbroker: the connection closes.
	if !errors.Is(err, lease.ErrStopping) && !errors.Is(err, context.Canceled) {
		c.write(wire.Reply(id, body, err))
	}
}

func (c *connection) write(line []byte) {
	c.writing.Lock()
	defer c.writing.Unlock()
	if c.cutOff {
		return
	}
	_ = c.conn.SetWriteDeadline(time.Now().Add(writePatience))
	_, err := c.conn.Write(line)
	if errors.Is(err, os.ErrDeadlineExceeded) {
		c.server.Log.Printf("process %d was cut off: it has not read a reply for %s", c.pid, writePatience)
		_ = c.conn.Close()
	}
	// After any other error the client has gone, and what it sent first is still to be handled.
	c.cutOff = err != nil
}

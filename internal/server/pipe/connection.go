package pipe

import (
	"bufio"
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"io"
	"net"
	"os"
	"sync"
	"sync/atomic"
	"time"

	"github.com/offstage-dev/offstage/internal/broker"
	"github.com/offstage-dev/offstage/internal/lease"
	"github.com/offstage-dev/offstage/internal/server/wire"
	"github.com/offstage-dev/offstage/internal/system/ipc"
	"github.com/offstage-dev/offstage/internal/util/unread"
	"github.com/offstage-dev/offstage/protocol"
)

// connection handles one client's requests. It answers them in order, except for lease requests that wait.
type connection struct {
	server  *Server
	conn    net.Conn
	pid     int
	session *broker.Session
	// readAhead is what was read from conn before the client was admitted.
	readAhead []byte

	// clientCtx is cancelled when the client has disconnected, or the server is closing the connection.
	clientCtx    context.Context
	cancelClient context.CancelFunc
	helpers      sync.WaitGroup // the goroutines of waiting lease requests and of the watch op
	watching     bool
	heartbeats   bool // the client asked for heartbeats

	awaitingReady atomic.Bool // a ready op has not been answered yet
	releasedRun   atomic.Bool // the client is the offstage run of version 0.1

	follows atomic.Int32 // the frame and output ops that have not been answered yet

	writing sync.Mutex
	cutOff  bool // guarded by writing

	mu    sync.Mutex
	waits map[*broker.Pending]string // maps each waiting request to its id
}

func (c *connection) serve(ctx context.Context) {
	c.clientCtx, c.cancelClient = context.WithCancel(context.Background())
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
	c.cancelClient()
	c.session.Close()
	c.helpers.Wait()
	_ = c.conn.Close()
	for range lines { // drain the channel, so that the reader can exit
		continue
	}
}

// read sends each request to lines. It runs concurrently with the handler, so that a disconnection is noticed
// even during a slow start.
func (c *connection) read(lines chan<- []byte) error {
	scanner := bufio.NewScanner(io.MultiReader(bytes.NewReader(c.readAhead), c.conn))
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
		c.cancelClient()
	}
	return scanner.Err()
}

func (c *connection) reply(id json.RawMessage, body any, err error) {
	if grant, ok := body.(protocol.Grant); ok && c.releasedRun.Load() {
		body = forReleasedRun(grant)
	}
	// As with tbbroker, a request that is interrupted by a stop gets no reply. The connection just closes.
	if !errors.Is(err, lease.ErrStopping) && !errors.Is(err, context.Canceled) {
		c.write(wire.Reply(id, body, err))
	}
}

// awaitWrites blocks until any write in progress has finished, so that a client that does not read cannot
// accumulate replies to waiting requests.
func (c *connection) awaitWrites() {
	c.writing.Lock()
	defer c.writing.Unlock()
}

// write sends one line. The line may be given in parts, so that a part that many clients share need not be copied.
func (c *connection) write(parts ...[]byte) {
	var dropped atomic.Bool
	for _, part := range parts {
		defer unread.Hold(part, func() { dropped.Store(true); _ = c.conn.SetWriteDeadline(time.Now()) })()
	}
	c.writing.Lock()
	defer c.writing.Unlock()
	if c.cutOff {
		return
	}
	err := c.conn.SetWriteDeadline(time.Now().Add(writeTimeout))
	if dropped.Load() {
		err = os.ErrDeadlineExceeded
	}
	for _, part := range parts {
		if err == nil {
			_, err = c.conn.Write(part)
		}
	}
	if errors.Is(err, os.ErrDeadlineExceeded) {
		if dropped.Load() {
			c.server.Log.Printf("process %d was cut off: it has not read a reply, and unread output is at its limit of %d MB", c.pid, unread.Limit>>20)
		} else {
			c.server.Log.Printf("process %d was cut off: it has not read a reply for %s", c.pid, writeTimeout)
		}
		_ = c.conn.Close()
	}
	// Any other error means that the client has gone. The connection stays open, because the requests that it
	// already sent must still be handled.
	c.cutOff = err != nil
}

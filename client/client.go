// Package client talks to an offstage broker, and starts one if need be.
//
//	c, err := client.Connect(ctx, client.Options{Name: "my-runner"})
//	...
//	defer c.Close()
//	grant, err := c.Lease(ctx, protocol.LeaseRequest{Tag: "lane 1", Ports: 1, Wait: true})
//
// A lease lasts while the Client that took it is open, or a process held for it
// runs. A refusal is a [*protocol.Error]; test for one with errors.Is(err, protocol.Full).
package client

import (
	"bufio"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"sync"
	"sync/atomic"
	"time"

	"github.com/offstage-dev/offstage/internal/system/frozen"
	"github.com/offstage-dev/offstage/protocol"
)

// ErrLost means that the connection has ended. Leases that were held only by this connection have ended too.
var ErrLost = errors.New("the connection to the broker was lost")

// eventBuffer is the number of unread events that a watcher may have before new ones are dropped.
const eventBuffer = 1024

// Client is one connection to a broker. It is safe for concurrent use.
type Client struct {
	conn   io.ReadWriteCloser
	hello  protocol.Hello
	events chan protocol.Event
	lost   chan struct{}
	cause  error // why the connection ended; read it only once lost is closed

	peer     atomic.Pointer[frozen.Broker]
	received atomic.Int64 // the number of lines received
	pinging  atomic.Bool

	mu      sync.Mutex // guards the fields below; not held while writing
	lastID  int64
	pending map[int64]chan reply
	written chan struct{} // closed when the latest request has been written
}

type reply struct {
	line []byte
	err  error
}

func newClient(conn io.ReadWriteCloser, peer frozen.Broker) *Client {
	c := &Client{
		conn:    conn,
		events:  make(chan protocol.Event, eventBuffer),
		lost:    make(chan struct{}),
		cause:   ErrLost,
		pending: map[int64]chan reply{},
	}
	c.peer.Store(&peer)
	go c.read()
	return c
}

// Hello returns the broker's reply to the hello op that Connect sent.
func (c *Client) Hello() protocol.Hello { return c.hello }

// Lost returns a channel that is closed when the connection ends, by Close or otherwise. By then, all earlier
// events have been sent to the channel that Watch returns.
func (c *Client) Lost() <-chan struct{} { return c.lost }

// Close closes the connection. That ends each of its leases that no process holds.
func (c *Client) Close() error {
	err := c.conn.Close()
	<-c.lost
	if errors.Is(err, net.ErrClosed) || errors.Is(err, os.ErrClosed) {
		return nil
	}
	return err
}

// Call sends an op and waits for the reply. Both request and result must be JSON objects, and either may be nil.
func (c *Client) Call(ctx context.Context, op string, request, result any) error {
	_, replies, err := c.send(op, request)
	if err != nil {
		return err
	}
	return c.explain(op, c.awaitAnswer(ctx, replies, result))
}

func (c *Client) send(op string, request any) (int64, <-chan reply, error) {
	line := []byte("{}")
	if request != nil {
		var err error
		if line, err = json.Marshal(request); err != nil {
			return 0, nil, err
		} else if line[0] != '{' {
			return 0, nil, fmt.Errorf("the request for %s is not a JSON object", op)
		}
	}
	c.mu.Lock()
	c.lastID++
	id := c.lastID
	c.mu.Unlock()

	// The id and the op come last, so that they override any fields of the request that have the same names.
	if line = line[:len(line)-len("}")]; len(line) > len("{") {
		line = append(line, ',')
	}
	name, _ := json.Marshal(op)
	line = fmt.Appendf(line, `"id":%d,"op":%s}`, id, name)
	if len(line) > protocol.MaxRequest {
		// Sending it would make the broker close the connection, which would end the connection's leases.
		return 0, nil, protocol.Errorf(protocol.TooLong, "the request is over %d bytes", protocol.MaxRequest)
	}
	replies := make(chan reply, 1)
	c.mu.Lock()
	c.pending[id] = replies
	previous, written := c.written, make(chan struct{})
	c.written = written
	c.mu.Unlock()
	// Write from a goroutine, because a write blocks if the broker is frozen, and the caller must be able to
	// detect that.
	go func() {
		defer close(written)
		if previous != nil {
			<-previous
		}
		// The error can be ignored: read reports a lost connection, after reading any last message from the broker.
		_, _ = c.conn.Write(append(line, '\n'))
	}()
	return id, replies, nil
}

// await waits for a reply and decodes it. It returns false if tick comes first.
func (c *Client) await(ctx context.Context, replies <-chan reply, result any, tick <-chan time.Time) (done bool, err error) {
	var r reply
	select {
	case r = <-replies:
	case <-tick:
		return false, nil
	case <-ctx.Done():
		return true, ctx.Err()
	case <-c.lost:
		select {
		case r = <-replies:
		default:
			return true, c.cause
		}
	}
	if r.err != nil || result == nil {
		return true, r.err
	}
	return true, json.Unmarshal(r.line, result)
}

func (c *Client) read() {
	defer close(c.lost)
	defer close(c.events)
	defer c.conn.Close()
	lines := bufio.NewReader(c.conn)
	for {
		line, err := lines.ReadBytes('\n')
		if err != nil {
			return
		}
		c.received.Add(1)
		var head struct {
			ID *int64 `json:"id"`
			OK *bool  `json:"ok"`
			protocol.Error
		}
		if json.Unmarshal(line, &head) != nil {
			return
		}
		switch {
		case head.OK == nil:
			c.notify(line)
		case head.ID == nil:
			c.cause = &head.Error // the broker rejected the connection itself
			return
		case *head.OK:
			c.answer(*head.ID, reply{line: line})
		default:
			c.answer(*head.ID, reply{err: &head.Error})
		}
	}
}

func (c *Client) notify(line []byte) {
	var event protocol.Event
	if json.Unmarshal(line, &event) == nil && event.Event != "" { // a heartbeat has no event field
		select {
		case c.events <- event:
		default:
		}
	}
}

func (c *Client) answer(id int64, r reply) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if replies, ok := c.pending[id]; ok {
		delete(c.pending, id)
		replies <- r
	}
}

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

	"github.com/offstage-dev/offstage/protocol"
)

// ErrLost means that the connection has ended. So have the leases that only it kept.
var ErrLost = errors.New("the connection to the broker was lost")

// eventBuffer is how far a watcher may fall behind before events are dropped.
const eventBuffer = 1024

// Client is one connection to a broker. It is safe for concurrent use.
type Client struct {
	conn   io.ReadWriteCloser
	hello  protocol.Hello
	events chan protocol.Event
	lost   chan struct{}
	cause  error // why the connection ended; read it only once lost is closed

	mu      sync.Mutex // guards what follows; not held while writing
	lastID  int64
	pending map[int64]chan reply
}

type reply struct {
	line []byte
	err  error
}

func newClient(conn io.ReadWriteCloser) *Client {
	c := &Client{
		conn:    conn,
		events:  make(chan protocol.Event, eventBuffer),
		lost:    make(chan struct{}),
		cause:   ErrLost,
		pending: map[int64]chan reply{},
	}
	go c.read()
	return c
}

// Hello returns what the broker said of itself on connecting.
func (c *Client) Hello() protocol.Hello { return c.hello }

// Lost is closed when the connection ends, by Close or otherwise. Events that
// came before are by then in Watch's channel.
func (c *Client) Lost() <-chan struct{} { return c.lost }

// Close ends the connection, and with it every lease that no process holds.
func (c *Client) Close() error {
	err := c.conn.Close()
	<-c.lost
	if errors.Is(err, net.ErrClosed) || errors.Is(err, os.ErrClosed) {
		return nil
	}
	return err
}

// Call sends any op. Request and result are JSON objects, and either may be nil.
func (c *Client) Call(ctx context.Context, op string, request, result any) error {
	_, replies, err := c.send(op, request)
	if err != nil {
		return err
	}
	return c.explain(op, c.await(ctx, replies, result))
}

func (c *Client) send(op string, request any) (int64, <-chan reply, error) {
	members := map[string]json.RawMessage{}
	if request != nil {
		body, err := json.Marshal(request)
		if err != nil {
			return 0, nil, err
		}
		if err := json.Unmarshal(body, &members); err != nil || members == nil {
			return 0, nil, fmt.Errorf("the request for %s is not a JSON object", op)
		}
	}
	c.mu.Lock()
	c.lastID++
	id := c.lastID
	c.mu.Unlock()

	members["id"], _ = json.Marshal(id)
	members["op"], _ = json.Marshal(op)
	line, err := json.Marshal(members)
	if err != nil {
		return 0, nil, err
	}
	if len(line) > protocol.MaxRequest {
		// The broker would close the connection, and its leases would go too.
		return 0, nil, protocol.Errorf(protocol.TooLong, "the request is over %d bytes", protocol.MaxRequest)
	}
	replies := make(chan reply, 1)
	c.mu.Lock()
	c.pending[id] = replies
	c.mu.Unlock()
	// A failed write shows as a lost connection, after any parting word from the broker.
	_, _ = c.conn.Write(append(line, '\n'))
	return id, replies, nil
}

func (c *Client) await(ctx context.Context, replies <-chan reply, result any) error {
	var r reply
	select {
	case r = <-replies:
	case <-ctx.Done():
		return ctx.Err()
	case <-c.lost:
		select {
		case r = <-replies:
		default:
			return c.cause
		}
	}
	if r.err != nil || result == nil {
		return r.err
	}
	return json.Unmarshal(r.line, result)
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
			c.cause = &head.Error // the broker turned the whole connection away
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
	if json.Unmarshal(line, &event) == nil {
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

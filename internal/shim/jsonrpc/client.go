package jsonrpc

import (
	"encoding/json"
	"errors"
	"io"
	"sync"
	"sync/atomic"
)

// ErrClosed means that the connection ended before a call was answered.
var ErrClosed = errors.New("the connection is closed")

// ServerError is the text of an error with which the server answered.
type ServerError string

func (e ServerError) Error() string { return string(e) }

// Client calls a server's methods. It is safe for concurrent use.
type Client struct {
	conn    io.ReadWriteCloser
	writing sync.Mutex
	closed  atomic.Bool

	mu      sync.Mutex
	lastID  uint64
	pending map[uint64]call // nil once the connection has ended
}

type call struct {
	result any
	done   chan<- error
}

// NewClient returns a Client that uses conn until Close is called.
func NewClient(conn io.ReadWriteCloser) *Client {
	c := &Client{conn: conn, pending: map[uint64]call{}}
	go c.read()
	return c
}

// Call calls a method, and decodes its answer into result.
func (c *Client) Call(method string, args, result any) error { return <-c.Send(method, args, result) }

// Send is like Call, but returns once the call has been written. The channel receives what Call would return.
func (c *Client) Send(method string, args, result any) <-chan error {
	done := make(chan error, 1)
	c.mu.Lock()
	if c.pending == nil {
		c.mu.Unlock()
		done <- ErrClosed
		return done
	}
	c.lastID++
	id := c.lastID
	c.pending[id] = call{result, done}
	c.mu.Unlock()

	c.writing.Lock()
	defer c.writing.Unlock()
	if err := json.NewEncoder(c.conn).Encode(request[any]{Method: method, Params: [1]any{args}, ID: id}); err != nil {
		if _, ok := c.take(id); ok {
			done <- err
		}
	}
	return done
}

func (c *Client) take(id uint64) (call, bool) {
	c.mu.Lock()
	defer c.mu.Unlock()
	taken, ok := c.pending[id]
	delete(c.pending, id)
	return taken, ok
}

func (c *Client) read() {
	for in := json.NewDecoder(c.conn); ; {
		var r response[json.RawMessage]
		if in.Decode(&r) != nil {
			break
		}
		if answered, ok := c.take(r.ID); ok && r.Error != nil {
			answered.done <- ServerError(*r.Error)
		} else if ok {
			answered.done <- json.Unmarshal(r.Result, answered.result)
		}
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, unanswered := range c.pending {
		unanswered.done <- ErrClosed
	}
	c.pending = nil
}

// Close closes the connection. It returns ErrClosed if it has been called before.
func (c *Client) Close() error {
	if c.closed.Swap(true) {
		return ErrClosed
	}
	return c.conn.Close()
}

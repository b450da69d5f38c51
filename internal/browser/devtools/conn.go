// Package devtools speaks as much CDP as the broker needs itself.
package devtools

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"sync"
)

// ErrClosed means that the browser's end of a connection has gone.
var ErrClosed = errors.New("the browser closed its connection")

// transport carries whole messages.
type transport interface {
	read() ([]byte, error)
	write(context.Context, []byte) error
	close()
}

// Event is a message that nobody asked for.
type Event struct {
	Method  string          `json:"method"`
	Params  json.RawMessage `json:"params"`
	Session string          `json:"sessionId"`
}

// Params are a command's.
type Params map[string]any

type message struct {
	Event
	ID     int64           `json:"id"`
	Result json.RawMessage `json:"result"`
	Error  *struct {
		Message string `json:"message"`
	} `json:"error"`
}

// Conn is a connection to a browser. It is safe for concurrent use.
type Conn struct {
	transport transport
	done      chan struct{}

	mu      sync.Mutex
	lastID  int64
	pending map[int64]chan message
	onEvent func(Event)
}

func newConn(t transport) *Conn {
	c := &Conn{transport: t, done: make(chan struct{}), pending: map[int64]chan message{}}
	go c.read()
	return c
}

func (c *Conn) read() {
	defer close(c.done)
	for {
		text, err := c.transport.read()
		var m message
		if err != nil || json.Unmarshal(text, &m) != nil {
			return
		}
		c.mu.Lock()
		waiting, onEvent := c.pending[m.ID], c.onEvent
		delete(c.pending, m.ID)
		c.mu.Unlock()
		if waiting != nil {
			waiting <- m
		} else if onEvent != nil && m.Method != "" {
			onEvent(m.Event)
		}
	}
}

// OnEvent sets what is told of events. No reply is read while it runs.
func (c *Conn) OnEvent(handle func(Event)) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.onEvent = handle
}

// Done is closed when the connection has ended.
func (c *Conn) Done() <-chan struct{} { return c.done }

// Close ends the connection.
func (c *Conn) Close() { c.transport.close() }

// Call sends a command to the browser, and reads its reply into result unless that is nil.
func (c *Conn) Call(ctx context.Context, method string, params Params, result any) error {
	return c.CallIn(ctx, "", method, params, result)
}

// CallIn is Call for a target that has been attached to.
func (c *Conn) CallIn(ctx context.Context, session, method string, params Params, result any) error {
	reply := make(chan message, 1)
	c.mu.Lock()
	c.lastID++
	id := c.lastID
	c.pending[id] = reply
	c.mu.Unlock()
	defer func() {
		c.mu.Lock()
		defer c.mu.Unlock()
		delete(c.pending, id)
	}()

	text, err := json.Marshal(struct {
		ID      int64  `json:"id"`
		Method  string `json:"method"`
		Params  Params `json:"params,omitempty"`
		Session string `json:"sessionId,omitempty"`
	}{id, method, params, session})
	if err != nil {
		return err
	}
	if err := c.transport.write(ctx, text); err != nil {
		return fmt.Errorf("%w: %w", ErrClosed, err)
	}
	var m message
	select {
	case m = <-reply:
	case <-ctx.Done():
		return fmt.Errorf("the browser did not answer %s: %w", method, ctx.Err())
	case <-c.done:
		if len(reply) == 0 {
			return ErrClosed
		}
		m = <-reply
	}
	if m.Error != nil {
		return fmt.Errorf("the browser refused %s: %s", method, m.Error.Message)
	}
	if result == nil {
		return nil
	}
	return json.Unmarshal(m.Result, result)
}

// Package channel exchanges Chrome DevTools Protocol (CDP) messages with a browser. It is the part of package
// devtools that a browser's shim needs, and links no HTTP code, so that the shim can run in the command line's binary.
package channel

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"sync"
	"time"
)

// A command that finds its tab between two pages is repeated at this interval, for this long. The limit is short, because
// a hung page can keep a tab there for good.
const betweenPagesInterval, betweenPagesTimeout = 10 * time.Millisecond, time.Second

// ErrClosed means that the connection to the browser has closed.
var ErrClosed = errors.New("the browser closed its connection")

// Transport carries whole messages.
type Transport interface {
	Read() ([]byte, error)
	Write(context.Context, []byte) error
	Close()
}

// Event is a notification from the browser, as opposed to a reply to a command.
type Event struct {
	Method  string          `json:"method"`
	Params  json.RawMessage `json:"params"`
	Session string          `json:"sessionId"`
}

// Params holds the parameters of a command.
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
	transport Transport
	done      chan struct{}

	mu      sync.Mutex
	lastID  int64
	pending map[int64]chan message
	onEvent func(Event)
}

// New returns a connection that uses t.
func New(t Transport) *Conn {
	c := &Conn{transport: t, done: make(chan struct{}), pending: map[int64]chan message{}}
	go c.read()
	return c
}

func (c *Conn) read() {
	defer close(c.done)
	for {
		text, err := c.transport.Read()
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

// OnEvent sets the function that is called for each event. No replies are read while that function runs.
func (c *Conn) OnEvent(handle func(Event)) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.onEvent = handle
}

// Done is closed when the connection has ended.
func (c *Conn) Done() <-chan struct{} { return c.done }

// Close ends the connection.
func (c *Conn) Close() { c.transport.Close() }

// Call sends a command to the browser, and reads its reply into result unless that is nil.
func (c *Conn) Call(ctx context.Context, method string, params Params, result any) error {
	return c.CallIn(ctx, "", method, params, result)
}

// CallIn is like Call, but sends the command to the target of a session that Attach returned. If the tab is between two
// pages, the command is repeated until the new page has arrived.
func (c *Conn) CallIn(ctx context.Context, session, method string, params Params, result any) error {
	for began := time.Now(); ; time.Sleep(betweenPagesInterval) {
		command, err := c.Send(ctx, session, method, params)
		if err == nil {
			err = command.Wait(ctx, result)
		}
		if !errors.Is(err, ErrBetweenPages) || time.Since(began) > betweenPagesTimeout {
			return err
		}
	}
}

// Post sends a command without waiting for the reply. A page that is showing a dialog would never reply.
func (c *Conn) Post(ctx context.Context, session, method string, params Params) error {
	c.mu.Lock()
	c.lastID++
	command := Params{"id": c.lastID, "method": method, "sessionId": session}
	c.mu.Unlock()
	if params != nil {
		command["params"] = params
	}
	text, err := json.Marshal(command)
	if err != nil {
		return err
	}
	if err := tooLate(ctx, method); err != nil {
		return err
	}
	return c.transport.Write(ctx, text)
}

// tooLate returns an error if ctx has ended. A write might then still reach the browser, or close the whole connection.
func tooLate(ctx context.Context, method string) error {
	if ctx.Err() != nil {
		return fmt.Errorf("there was no time left for %s: %w", method, ctx.Err())
	}
	return nil
}

// Quit closes the browser as a user would. Unlike a signal, this makes the browser write its cookies to disk. Quit
// returns when the browser closes the connection, which is shortly before its process exits.
func (c *Conn) Quit(ctx context.Context) error {
	if err := c.Call(ctx, "Browser.close", nil, nil); err != nil && !errors.Is(err, ErrClosed) {
		return err
	}
	select {
	case <-c.done:
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}

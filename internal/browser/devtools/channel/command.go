package channel

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
)

// ErrBetweenPages means that a command had no effect, because its tab was committing a navigation. Chromium refuses
// screenshots, screencasts and history commands from the arrival of a page's response until its process has taken it.
var ErrBetweenPages = errors.New("the tab is between two pages")

// betweenPages is Chromium's message for ErrBetweenPages, which has no error code of its own.
const betweenPages = "Not attached to an active page"

// Command is a command that has been sent. It is not safe for concurrent use.
type Command struct {
	conn   *Conn
	id     int64
	method string
	reply  chan message
}

// Send sends a command once, and does not wait for the reply.
func (c *Conn) Send(ctx context.Context, session, method string, params Params) (*Command, error) {
	if err := tooLate(ctx, method); err != nil {
		return nil, err
	}
	c.mu.Lock()
	c.lastID++
	command := &Command{conn: c, id: c.lastID, method: method, reply: make(chan message, 1)}
	c.pending[command.id] = command.reply
	c.mu.Unlock()

	text, err := json.Marshal(struct {
		ID      int64  `json:"id"`
		Method  string `json:"method"`
		Params  Params `json:"params,omitempty"`
		Session string `json:"sessionId,omitempty"`
	}{command.id, method, params, session})
	if err != nil {
		command.Forget()
		return nil, err
	}
	if err := c.transport.Write(ctx, text); err != nil {
		command.Forget()
		return nil, fmt.Errorf("%w: %w", ErrClosed, err)
	}
	return command, nil
}

// Wait reads the command's reply into result, unless that is nil. It may be called once.
func (c *Command) Wait(ctx context.Context, result any) error {
	defer c.Forget()
	var m message
	select {
	case m = <-c.reply:
	case <-ctx.Done():
		return fmt.Errorf("the browser did not answer %s: %w", c.method, ctx.Err())
	case <-c.conn.done:
		if len(c.reply) == 0 {
			return ErrClosed
		}
		m = <-c.reply
	}
	switch {
	case m.isBetweenPages():
		return fmt.Errorf("the browser refused %s: %w", c.method, ErrBetweenPages)
	case m.Error != nil:
		return fmt.Errorf("the browser refused %s: %s", c.method, m.Error.Message)
	case result == nil:
		return nil
	}
	return json.Unmarshal(m.Result, result)
}

// NeedsRepeating is the alternative to Wait for a caller that must not block. It returns true, once, if the reply has
// arrived and is ErrBetweenPages. It returns false for a nil command.
func (c *Command) NeedsRepeating() bool {
	return c != nil && len(c.reply) > 0 && (<-c.reply).isBetweenPages()
}

// Forget stops listening for a reply that may never come. It does nothing for a nil command.
func (c *Command) Forget() {
	if c == nil {
		return
	}
	c.conn.mu.Lock()
	defer c.conn.mu.Unlock()
	delete(c.conn.pending, c.id)
}

func (m message) isBetweenPages() bool { return m.Error != nil && m.Error.Message == betweenPages }

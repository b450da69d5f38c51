package hub

import (
	"bufio"
	"context"
	"encoding/json"
	"errors"
	"io"
	"slices"
	"sync"

	"github.com/offstage-dev/offstage/internal/browser/devtools/channel"
)

// maxUnread is the most bytes that may wait for one client. Chromium disconnects a WebSocket at the same size.
const maxUnread = 256 << 20

// client holds the messages that wait for one client, so that a client which stops reading delays nobody else.
type client struct {
	// session is the client's own session, or "" if it uses the root session. The Hub's mutex guards changes to it.
	session string
	hangUp  func()

	mu       sync.Mutex
	changed  sync.Cond
	queue    []message
	unread   int
	finished bool // no more messages will be queued
}

func newClient() *client {
	c := &client{hangUp: func() {}}
	c.changed.L = &c.mu
	return c
}

// send queues a message, or disconnects the client if too much is waiting for it. It does not block.
func (c *client) send(m message) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.finished {
		return
	}
	if c.unread += m.size(); c.unread > maxUnread || m.incomplete {
		c.queue, c.finished = nil, true
		go c.hangUp()
	} else {
		c.queue = append(c.queue, m)
	}
	c.changed.Signal()
}

// finish ends the client's connection once the messages in its queue have been written.
func (c *client) finish() {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.finished = true
	c.changed.Signal()
}

// next waits for a message. It returns false when there will be no more.
func (c *client) next() (message, bool) {
	c.mu.Lock()
	defer c.mu.Unlock()
	for len(c.queue) == 0 {
		if c.finished {
			return message{}, false
		}
		c.changed.Wait()
	}
	m := c.queue[0]
	c.queue[0], c.queue = message{}, c.queue[1:]
	c.unread -= m.size()
	return m, true
}

// Serve serves a connection on which the peer calls Open. It returns when the connection or the browser has ended.
func (h *Hub) Serve(conn io.ReadWriteCloser) {
	c, in := newClient(), bufio.NewReader(conn)
	c.hangUp = func() { _ = conn.Close() }
	defer h.remove(c)
	defer c.hangUp()

	var request Request
	if text, err := Read(in, maxRequest); err != nil || json.Unmarshal(text, &request) != nil {
		return
	}
	answer, err := h.add(c, request)
	if errors.Is(err, channel.ErrClosed) {
		return
	} else if err != nil {
		answer.Refusal = err.Error()
	}
	if text, _ := json.Marshal(answer); Write(conn, text) != nil || err != nil {
		return
	}

	go func() {
		defer c.hangUp()
		for m, ok := c.next(); ok && Write(conn, m.parts...) == nil; m, ok = c.next() {
			garbage.add(m.size()) // it may have waited for long, and outlasted the collection that its arrival caused
		}
	}()
	for {
		if text, err := Read(in, MaxCommand); err != nil || h.forward(c, text) != nil {
			return
		}
	}
}

// add records a client, and attaches the session that it asks for.
func (h *Hub) add(c *client, request Request) (answer Answer, err error) {
	var own struct{ SessionID string }
	switch ctx := context.Background(); {
	case request.Shared:
	case request.Target == "":
		err = h.Call(ctx, "Target.attachToBrowserTarget", nil, &own)
	default:
		own.SessionID, err = h.Attach(ctx, request.Target)
	}
	if err != nil {
		return answer, err
	}

	h.mu.Lock()
	defer h.mu.Unlock()
	if h.clients == nil {
		return answer, channel.ErrClosed
	}
	if !request.Shared {
		s := h.sessions[own.SessionID]
		if s == nil {
			return answer, errors.New("the target has closed")
		}
		s.owner, c.session = c, own.SessionID
	}
	h.clients[c] = true
	answer.Recent = slices.Clone(h.recent)
	slices.Reverse(answer.Recent)
	return answer, nil
}

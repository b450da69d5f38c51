// Package hub shares a browser's one CDP pipe among many clients, so that the browser needs no debugging port. It runs
// in the browser's shim, and links no HTTP code.
//
// Each client gets a session of its own, which Chromium treats as it does a WebSocket: what the client has set up ends
// when the session is detached. The hub adds that session's id to the client's commands, and removes it from what comes
// back. It also renumbers the commands, because some replies name no session.
package hub

import (
	"bufio"
	"bytes"
	"context"
	"encoding/json"
	"io"
	"maps"
	"math"
	"slices"
	"sync"

	"github.com/offstage-dev/offstage/internal/browser/devtools/channel"
)

// Hub is the shim's end of a browser's pipe. It is safe for concurrent use.
type Hub struct {
	// Conn is the shim's own connection to the browser. Closing it closes the pipe, and so the browser.
	*channel.Conn
	own *client

	writing sync.Mutex // held while a command is written, and never together with mu
	to      io.WriteCloser

	mu       sync.Mutex
	clients  map[*client]bool // nil once the pipe has closed
	sessions map[string]*session
	pending  map[int32]origin // the unanswered commands, by the ids that the browser knows
	lastID   int32
	recent   []string // the pages, with the one that was last opened or activated at the end
}

// session is one of the browser's CDP sessions.
type session struct {
	owner  *client
	parent string // the session through which it was attached
	target string
}

// origin says who sent a command, and under which id.
type origin struct {
	client *client
	id     int32
}

// New takes over the two pipes of --remote-debugging-pipe.
func New(from io.ReadCloser, to io.WriteCloser) *Hub {
	h := &Hub{own: newClient(), to: to, sessions: map[string]*session{}, pending: map[int32]origin{}}
	h.clients = map[*client]bool{h.own: true}
	h.Conn = channel.New(ownTransport{h})
	go h.read(from)
	h.post("Target.setDiscoverTargets", channel.Params{"discover": true, "filter": []channel.Params{{"type": "page"}}})
	return h
}

// read hands out the browser's messages until the pipe closes. It never waits for a client.
func (h *Hub) read(from io.ReadCloser) {
	defer from.Close()
	for in := bufio.NewReaderSize(from, chunkSize); ; {
		m, err := readMessage(in)
		if err != nil {
			break
		}
		garbage.add(m.size())
		h.deliver(m)
	}
	h.mu.Lock()
	defer h.mu.Unlock()
	for c := range h.clients {
		c.finish()
	}
	h.clients = nil
}

func (h *Hub) deliver(m message) {
	id, isReply := m.id()
	in := m.session()
	var e event
	if !isReply {
		e = m.trackedEvent()
	}

	h.mu.Lock()
	defer h.mu.Unlock()
	var to *client
	if sender, ok := h.pending[id]; isReply && ok {
		delete(h.pending, id)
		to = sender.client
		m.setID(sender.id)
	} else if s := h.sessions[in]; !isReply && s != nil {
		to = s.owner
		h.track(e, in, to)
	} else if in == "" {
		h.track(e, in, h.own)
		h.trackPages(e)
	}
	if to == nil {
		return
	}
	if in != "" && in == to.session {
		m.removeSession()
	}
	to.send(m)
}

// track records the sessions that an event attaches or detaches. The event came in a session that belongs to owner.
func (h *Hub) track(e event, in string, owner *client) {
	switch id := e.Params.SessionID; e.Method {
	case attached:
		h.sessions[id] = &session{owner: owner, parent: in, target: e.Params.TargetInfo.TargetID}
	case detached:
		if s := h.sessions[id]; s != nil && s.owner.session == id {
			// Chromium ends the WebSocket of a page that has closed in the same way.
			s.owner.send(whole(`{"method":"Inspector.detached","params":{"reason":"target_closed"}}`))
			s.owner.finish()
		}
		h.forget(id)
	}
}

// forget removes a session and those below it, which Chromium ends without an event.
func (h *Hub) forget(id string) {
	delete(h.sessions, id)
	for child, s := range h.sessions {
		if s.parent == id && id != "" {
			h.forget(child)
		}
	}
}

func (h *Hub) trackPages(e event) {
	switch e.Method {
	case created:
		h.recent = append(h.recent, e.Params.TargetInfo.TargetID)
	case destroyed:
		h.recent = slices.DeleteFunc(h.recent, func(id string) bool { return id == e.Params.TargetID })
	}
}

// trackActivation moves the page that a command activates to the end of recent.
func (h *Hub) trackActivation(c command, in *session) {
	var params struct{ TargetID string }
	if c.method == "Target.activateTarget" {
		_ = json.Unmarshal(c.members["params"], &params)
	} else if c.method == "Page.bringToFront" && in != nil {
		params.TargetID = in.target
	}
	if i := slices.Index(h.recent, params.TargetID); i >= 0 {
		h.recent = append(slices.Delete(h.recent, i, i+1), params.TargetID)
	}
}

// forward passes on one of a client's commands, or answers it with an error.
func (h *Hub) forward(from *client, text []byte) error {
	garbage.add(len(text))
	c, refusal := parseCommand(text)
	if refusal == "" {
		refusal = h.register(from, &c)
	}
	if refusal != "" {
		from.send(whole(refusal))
		return nil
	}
	return h.write(c.encode())
}

// register gives a command the id and the session under which the browser will get it.
func (h *Hub) register(from *client, c *command) (refusal string) {
	h.mu.Lock()
	defer h.mu.Unlock()
	if c.session == "" {
		c.session = from.session
	} else if s := h.sessions[c.session]; s == nil || s.owner != from {
		return errorReply(c.id, sessionNotFound, "Session with given id not found.")
	}
	h.trackActivation(*c, h.sessions[c.session])
	for taken := true; taken; _, taken = h.pending[h.lastID] {
		h.lastID = h.lastID%math.MaxInt32 + 1
	}
	h.pending[h.lastID], c.id = origin{from, c.id}, h.lastID
	return ""
}

// post sends a command of the hub's own. Its id is 0, which no client's command gets, so the reply is dropped.
func (h *Hub) post(method string, params channel.Params) {
	text, _ := json.Marshal(channel.Params{"id": 0, "method": method, "params": params})
	_ = h.write(text)
}

func (h *Hub) write(text []byte) error {
	h.writing.Lock()
	defer h.writing.Unlock()
	_, err := h.to.Write(append(text, 0))
	return err
}

// remove forgets a client, and detaches its session.
func (h *Hub) remove(c *client) {
	c.finish()
	h.mu.Lock()
	delete(h.clients, c)
	maps.DeleteFunc(h.pending, func(_ int32, o origin) bool { return o.client == c })
	maps.DeleteFunc(h.sessions, func(_ string, s *session) bool { return s.owner == c })
	h.mu.Unlock()
	if c.session != "" {
		h.post("Target.detachFromTarget", channel.Params{"sessionId": c.session})
	}
}

// ownTransport carries the shim's own commands, which go to the pipe's root session.
type ownTransport struct{ hub *Hub }

func (t ownTransport) Read() ([]byte, error) {
	m, ok := t.hub.own.next()
	if !ok {
		return nil, io.EOF
	}
	return bytes.Join(m.parts, nil), nil
}

func (t ownTransport) Write(_ context.Context, text []byte) error {
	return t.hub.forward(t.hub.own, text)
}

func (t ownTransport) Close() { _ = t.hub.to.Close() }

package firefox

import (
	"context"
	"encoding/json"
	"errors"
	"io"
	"net"
	"time"

	"github.com/offstage-dev/offstage/internal/shim/control"
)

// This file is the protocol between a broker and a Firefox's shim. A stream begins with a request and its answer. A shim
// may be older than its broker, so kinds and fields may be added but never changed.

// These are the kinds of stream that Open takes.
const (
	// BiDi and Marionette streams carry the bytes of a connection to that server.
	BiDi       = "bidi"
	Marionette = "marionette"
	// Session carries nothing. While it is open, its owner has the right to Firefox's only WebDriver session. When it
	// closes, the shim ends that session, so a client that is killed or a broker that crashes locks nobody out.
	Session = "session"
	// command runs one of the agent's commands, and ends with the answer.
	command = "command"
)

// BiDiHost is the Host header that the BiDi server expects. It matches nominalPort in agent.js.
const BiDiHost = "127.0.0.1:9"

// ErrBusy means that another client has the session.
var ErrBusy = errors.New("another client has this Firefox's only WebDriver session; disconnect that client first, or take a lease for each")

// sessionWait is how long a client waits for the one before it to go. The shim may not have heard yet that it has.
const sessionWait = 2 * time.Second

type request struct {
	Kind   string          `json:"kind"`
	Method string          `json:"method,omitempty"`
	Params json.RawMessage `json:"params,omitempty"`
}

// Open opens a stream of the given kind to the shim at address.
func Open(ctx context.Context, address, kind string) (net.Conn, error) {
	return open(ctx, address, request{Kind: kind}, nil)
}

func open(ctx context.Context, address string, r request, result any) (net.Conn, error) {
	conn, err := control.OpenStream(ctx, address)
	if err != nil {
		return nil, err
	}
	stop := context.AfterFunc(ctx, func() { _ = conn.Close() })
	var a answer
	if writeJSON(conn, r) != nil || readJSON(conn, &a) != nil {
		err = ErrClosed
	} else {
		err = a.decode(result)
	}
	if !stop() {
		err = ctx.Err()
	}
	if err != nil {
		_ = conn.Close()
		return nil, err
	}
	return conn, nil
}

// call runs one of the agent's commands through the shim at address.
func call(ctx context.Context, address, method string, params, result any) error {
	text, _ := json.Marshal(params)
	conn, err := open(ctx, address, request{Kind: command, Method: method, Params: text}, result)
	if err == nil {
		_ = conn.Close()
	}
	return err
}

// Serve serves one stream, and closes it.
func (l *Link) Serve(conn io.ReadWriteCloser) {
	defer conn.Close()
	var r request
	if readJSON(conn, &r) != nil {
		return
	}
	if r.Kind == BiDi || r.Kind == Marionette {
		l.join(conn, l.sockets.path(r.Kind))
		return
	}
	ctx, left := context.WithCancel(context.Background())
	defer left()
	go func() { _, _ = io.Copy(io.Discard, conn); left() }()
	switch r.Kind {
	case command:
		_ = writeJSON(conn, l.call(ctx, r.Method, r.Params))
	case Session:
		l.lendSession(ctx, conn)
	default:
		_ = writeJSON(conn, answer{Error: "this browser's shim is too old for that; stop the browser with offstage end"})
	}
}

// join copies between a stream and one of Firefox's servers, until either ends.
func (l *Link) join(conn io.ReadWriteCloser, socket string) {
	server, err := net.Dial("unix", socket)
	if err != nil {
		_ = writeJSON(conn, answer{Error: err.Error()})
		return
	}
	defer server.Close()
	if writeJSON(conn, answer{}) != nil {
		return
	}
	go func() { _, _ = io.Copy(server, conn); _ = server.Close() }()
	_, _ = io.Copy(conn, server)
}

// seat is the right to the session. Each channel is a lock, and is full while it is held.
type seat struct {
	client chan struct{} // a client has the right
	dirty  chan struct{} // that client's session may exist
}

func newSeat() seat { return seat{make(chan struct{}, 1), make(chan struct{}, 1)} }

// lendSession gives the right to the session until ctx ends. It refuses only if another client keeps that right. The
// wait for Firefox to end an earlier session has no limit, because a slow machine must not cause a refusal.
func (l *Link) lendSession(ctx context.Context, conn io.Writer) {
	select {
	case l.session.client <- struct{}{}:
	case <-time.After(sessionWait):
		_ = writeJSON(conn, answer{Busy: true})
		return
	}
	l.session.dirty <- struct{}{}
	_ = writeJSON(conn, l.call(ctx, "check", nil)) // the last client may have closed every window
	<-ctx.Done()
	<-l.session.client
	l.call(context.Background(), "endSession", nil)
	<-l.session.dirty
}

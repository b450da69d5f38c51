// Package firefox finds and starts a stock Firefox, and controls it without taking its only WebDriver session.
//
// The shim runs a script inside Firefox, the agent, which answers the Driver's commands and starts the BiDi and Marionette
// servers on Unix sockets. Firefox therefore has no port, and its shim is the only way to it.
package firefox

import (
	"bufio"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net"
	"path/filepath"
	"sync"
)

// testedRelease is the release of Firefox that the agent is tested with.
const testedRelease = 153

// ErrClosed means that Firefox has hung up.
var ErrClosed = errors.New("the connection to Firefox was closed")

// Link is a shim's connection to the agent in its Firefox. Firefox closes gracefully when it loses the connection, even
// if the shim is killed. It is safe for concurrent use.
type Link struct {
	sockets   sockets
	connected chan struct{} // closed once conn is set
	conn      net.Conn
	done      chan struct{} // closed when conn fails
	session   seat

	writing sync.Mutex
	mu      sync.Mutex
	lastID  int
	pending map[int]chan<- answer
}

// sockets is the private folder that holds a browser's sockets.
type sockets string

func (s sockets) path(name string) string { return filepath.Join(string(s), name) }

// answer is the agent's reply to a command, and the shim's reply to a request.
type answer struct {
	ID     int             `json:"id,omitempty"`
	Result json.RawMessage `json:"result,omitempty"`
	Error  string          `json:"error,omitempty"`
	Busy   bool            `json:"busy,omitempty"` // another client has the session
	// Unexpected means that the agent knows no cause for Error.
	Unexpected bool `json:"unexpected,omitempty"`
}

func (a answer) decode(result any) error {
	switch {
	case a.Busy:
		return ErrBusy
	case a.Error == ErrClosed.Error():
		return ErrClosed
	case a.Error != "":
		return errors.New(a.Error)
	case result == nil:
		return nil
	}
	return json.Unmarshal(a.Result, result)
}

// NewLink returns the link to a Firefox that is started with the flags that Flags gives for the same temp.
func NewLink(temp string) *Link {
	return &Link{sockets: sockets(temp), connected: make(chan struct{}), done: make(chan struct{}), session: newSeat(), pending: map[int]chan<- answer{}}
}

// Use says what a Firefox is started for.
type Use struct {
	// Profile is the data folder, if the browser is to take the logins that are stored there and add its own.
	Profile    string
	Extensions []string
	// Login is the page to open for a person. If it is set, the browser takes no WebDriver client, and ends with its last window.
	Login string
}

// Connect runs the agent, and returns once the browser is ready.
func (l *Link) Connect(ctx context.Context, use Use) error {
	settings := agentSettings{
		Agent: l.sockets.path("agent"), BiDi: l.sockets.path(BiDi), Marionette: l.sockets.path(Marionette), Extensions: use.Extensions, Login: use.Login,
	}
	if use.Profile != "" {
		settings.StateFile = filepath.Join(use.Profile, stateFile)
	}
	listener, err := net.Listen("unix", settings.Agent)
	if err != nil {
		return err
	}
	defer listener.Close()
	defer context.AfterFunc(ctx, func() { _ = listener.Close() })()
	if err := inject(ctx, l.sockets.path(debuggerSocket), settings); err != nil {
		return err
	}
	if l.conn, err = listener.Accept(); err != nil {
		return err
	}
	close(l.connected)
	go l.read()
	started := l.call(ctx, "start", nil)
	if started.Unexpected {
		return differs(started.Error)
	}
	return started.decode(nil)
}

// differs describes a Firefox whose internal modules are not as the agent expects.
func differs(symptom string) error {
	return fmt.Errorf("offstage does not know this version's internals (%s); upgrade offstage, or name Firefox ESR %d with --firefox-path", symptom, testedRelease)
}

func (l *Link) read() {
	defer close(l.done)
	for in := bufio.NewReader(l.conn); ; {
		var a answer
		if readJSON(in, &a) != nil {
			return
		}
		l.mu.Lock()
		if caller := l.pending[a.ID]; caller != nil {
			caller <- a
			delete(l.pending, a.ID)
		}
		l.mu.Unlock()
	}
}

// call runs one of the agent's commands.
func (l *Link) call(ctx context.Context, method string, params json.RawMessage) answer {
	answered := make(chan answer, 1)
	l.mu.Lock()
	l.lastID++
	id := l.lastID
	l.pending[id] = answered
	l.mu.Unlock()
	defer func() { l.mu.Lock(); delete(l.pending, id); l.mu.Unlock() }()

	l.writing.Lock()
	_ = writeJSON(l.conn, map[string]any{"id": id, "method": method, "params": params}) // if this fails, so does the read
	l.writing.Unlock()
	select {
	case a := <-answered:
		return a
	case <-l.done:
		if len(answered) > 0 { // it came just before the end
			return <-answered
		}
		return answer{Error: ErrClosed.Error()}
	case <-ctx.Done():
		return answer{Error: ctx.Err().Error()}
	}
}

// Quit asks Firefox to save its profile and exit.
func (l *Link) Quit(ctx context.Context) error {
	select {
	case <-l.connected:
		return l.call(ctx, "quit", nil).decode(nil)
	case <-ctx.Done():
		return ctx.Err()
	}
}

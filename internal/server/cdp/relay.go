package cdp

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"strings"
	"time"

	"github.com/gobwas/ws"
	"github.com/gobwas/ws/wsutil"

	"github.com/offstage-dev/offstage/internal/browser/devtools"
	"github.com/offstage-dev/offstage/internal/server/httpd"
	"github.com/offstage-dev/offstage/protocol"
)

const (
	// reasonTimeout is how long the gateway waits to learn why a browser has hung up, so that it can tell the client.
	reasonTimeout = 500 * time.Millisecond
	// closeTimeout is how long a client has to read a close frame and answer it.
	closeTimeout = 5 * time.Second
	// maxReason is the most bytes of text that a close frame can carry.
	maxReason = 123
)

var errTooLong = errors.New("the message is longer than the gateway's limit")

// relay joins a client's WebSocket to one of the browser's, until either ends. The caller has checked the origin.
func (r *route) relay(w http.ResponseWriter, request *http.Request, path string, usage *usage) {
	if refusal := checkHandshake(request); refusal != nil {
		httpd.Fail(w, refusal)
		return
	}
	browser, err := r.dialBrowser(request.Context(), path)
	if refusal, ok := errors.AsType[*protocol.Error](err); ok {
		httpd.Fail(w, refusal)
		return
	} else if err != nil {
		r.unreachable(w, err)
		return
	}
	defer browser.close()
	client, conn, err := accept(w, request)
	if err != nil {
		return
	}
	defer client.close()

	usage.connected()
	commands := newCommandReader(client, browser, usage)
	commands.keepsPages = r.KeepsPages
	commands.beforeClosing = r.beforeClosing
	clientLeft, browserLeft := make(chan error, 1), make(chan struct{})
	go func() { clientLeft <- commands.send() }()
	go func() { defer close(browserLeft); sendReplies(client, browser, usage) }()

	status, reason := ws.StatusNormalClosure, ""
	select {
	case err := <-clientLeft:
		clientLeft <- err
		r.beforeClosing() // the browser closes the contexts of a client that has left
		if errors.Is(err, errTooLong) {
			status, reason = ws.StatusMessageTooBig, err.Error()
		} else if violation, ok := errors.AsType[ws.ProtocolError](err); ok {
			status, reason = ws.StatusProtocolError, violation.Error()
		}
	case <-browserLeft:
		if strings.HasPrefix(path, browserPath) { // the browser has died, so the lease is about to end
			select {
			case <-r.lifetime.Done():
			case <-time.After(reasonTimeout):
			}
		}
	case <-r.lifetime.Done():
	}
	usage.close()
	if why := context.Cause(r.lifetime); why != nil {
		status, reason = ws.StatusGoingAway, why.Error()
	}

	// Chromium hangs up without a close frame, so a client written only for Chromium may not expect one.
	// go-rod takes it for JSON and panics.
	if !followsStandard(request) {
		return
	}
	_ = conn.SetDeadline(time.Now().Add(closeTimeout))
	defer time.AfterFunc(closeTimeout, browser.close).Stop()
	reason = strings.ToValidUTF8(reason[:min(len(reason), maxReason)], "")
	err = client.write(ws.NewCloseFrame(ws.NewCloseFrameBody(status, reason)))
	browser.close()
	// Closing a connection that has unread data resets it, and the client could then lose the reason.
	if err == nil && (<-clientLeft == nil) {
		commands.skip()
	}
}

// commandReader reads what a client sends.
type commandReader struct {
	client  *socket
	browser upstream
	frames  *wsutil.Reader
	usage   *usage

	keepsPages    func() bool // or nil
	beforeClosing func()
}

func newCommandReader(client *socket, browser upstream, usage *usage) *commandReader {
	c := &commandReader{client: client, browser: browser, frames: wsutil.NewServerSideReader(client), usage: usage}
	c.frames.OnIntermediate = c.control
	return c
}

// send forwards each of the client's messages as a single frame, because Chromium does not reassemble fragments. It
// returns nil if the client has sent Browser.close, and so is finished but still connected.
func (c *commandReader) send() error {
	for {
		header, err := c.frames.NextFrame()
		if err != nil {
			return err
		}
		if header.OpCode.IsControl() {
			if err := c.control(header, c.frames); err != nil {
				return err
			}
			continue
		}
		message, err := io.ReadAll(io.LimitReader(c.frames, devtools.MaxMessage+1))
		if err != nil {
			return err
		} else if limit := c.browser.maxCommand(); len(message) > limit {
			return fmt.Errorf("%w of %d MB", errTooLong, (limit+1<<19)>>20)
		}
		// Only the broker may close the browser. A client that asks to, as Puppeteer does, is answered and disconnected.
		if reply := answerClose(message); reply != nil {
			return c.client.write(ws.NewTextFrame(reply))
		}
		if c.usage.sent(message); closesTabs(message) {
			c.beforeClosing()
		}
		c.toBrowser(header.OpCode, keepContext(message, c.keepsPages))
	}
}

// toBrowser sends one frame. If that fails it closes the connection, which sendReplies then notices.
func (c *commandReader) toBrowser(op ws.OpCode, payload []byte) {
	if c.browser.send(op, payload) != nil {
		c.browser.close()
	}
}

// control passes on a ping or a pong, and returns an error for a close frame. A shim carries only messages, so for its
// browser control answers a ping itself.
func (c *commandReader) control(header ws.Header, payload io.Reader) error {
	text, err := io.ReadAll(payload)
	if err != nil {
		return err
	} else if header.OpCode == ws.OpClose {
		return wsutil.ClosedError{}
	}
	if !c.browser.toShim {
		c.toBrowser(header.OpCode, text)
	} else if header.OpCode == ws.OpPing {
		return c.client.write(ws.NewPongFrame(text))
	}
	return nil
}

// skip discards frames until the client's close frame arrives.
func (c *commandReader) skip() {
	for {
		if header, err := c.frames.NextFrame(); err != nil || c.frames.Discard() != nil || header.OpCode == ws.OpClose {
			return
		}
	}
}

// answerClose returns the reply to message if that is Browser.close, and otherwise nil.
func answerClose(message []byte) []byte {
	var command struct {
		ID      json.RawMessage `json:"id"`
		Session string          `json:"sessionId,omitempty"`
		Method  string          `json:"method,omitempty"`
		Result  struct{}        `json:"result"`
	}
	if len(message) > 512 || !bytes.Contains(message, []byte("Browser.close")) || json.Unmarshal(message, &command) != nil || command.Method != "Browser.close" {
		return nil
	}
	command.Method = ""
	reply, _ := json.Marshal(command)
	return reply
}

// sendReplies forwards the browser's frames unchanged. It streams each one, so it never holds more than one buffer in
// memory.
func sendReplies(client *socket, browser upstream, usage *usage) {
	for {
		header, err := browser.nextFrame()
		if err != nil || header.OpCode == ws.OpClose {
			return
		}
		forwarded := usage.received(header, browser.socket)
		if client.forward(header, browser.socket) != nil {
			return
		}
		forwarded()
	}
}

package cdp

import (
	"bufio"
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"strconv"
	"strings"
	"sync/atomic"
	"time"

	"github.com/gobwas/ws"
	"github.com/gobwas/ws/wsutil"

	"github.com/offstage-dev/offstage/internal/browser/firefox"
	"github.com/offstage-dev/offstage/internal/server/httpd"
	"github.com/offstage-dev/offstage/protocol"
)

// bidiPath is where a BiDi client connects to make a session. A session that geckodriver has made is at its id under that.
const bidiPath = "/session"

func bidiURL(base *url.URL, secret string) string {
	return asSocket(strings.TrimSuffix(base.String(), "/")) + Prefix + secret + bidiPath
}

// bidiRelay joins one client's WebSocket to one of Firefox's.
type bidiRelay struct {
	route           *route
	client, browser *socket
	usage           *usage
	streams         closers
	session         atomic.Pointer[sessionRight] // nil unless the client has the session, or has asked for it
}

// sessionRight is the right to Firefox's session, and the id of the command for which it was taken.
type sessionRight struct {
	io.Closer
	command int64
}

// serveBiDi relays WebDriver BiDi until either side disconnects. The caller has checked the origin.
func (r *route) serveBiDi(w http.ResponseWriter, request *http.Request, path string) {
	if !httpd.WantsSocket(request) || path != bidiPath && !strings.HasPrefix(path, bidiPath+"/") {
		httpd.Fail(w, protocol.Errorf(protocol.Unsupported, "this lease's browser is Firefox, which has no CDP; connect a WebDriver BiDi client to bidi_url"))
		return
	} else if refusal := checkHandshake(request); refusal != nil {
		httpd.Fail(w, refusal)
		return
	}
	b := &bidiRelay{route: r, usage: r.newCommandUsage()}
	defer b.usage.close()
	defer b.streams.close()
	if err := b.dial(path); err != nil {
		r.failed(w, err)
		return
	}
	client, conn, err := accept(w, request)
	if err != nil {
		return
	}
	defer client.close()
	b.client = client

	clientLeft, browserLeft := make(chan error, 1), make(chan struct{})
	go func() { clientLeft <- b.sendCommands() }()
	go func() { defer close(browserLeft); b.sendReplies() }()
	status, reason := ws.StatusNormalClosure, ""
	select {
	case err := <-clientLeft:
		if clientLeft <- err; errors.Is(err, errTooLong) {
			status, reason = ws.StatusMessageTooBig, err.Error()
		}
	case <-browserLeft:
	case <-r.lifetime.Done():
	}
	if why := context.Cause(r.lifetime); why != nil {
		status, reason = ws.StatusGoingAway, why.Error()
	}
	b.streams.close()
	_ = conn.SetDeadline(time.Now().Add(closeTimeout))
	// Closing a connection that has unread data resets it, and the client could then lose the reason.
	if client.write(ws.NewCloseFrame(ws.NewCloseFrameBody(status, strings.ToValidUTF8(reason[:min(len(reason), maxReason)], "")))) == nil {
		<-clientLeft
	}
}

func (b *bidiRelay) dial(path string) error {
	stream, err := b.route.openStream(firefox.BiDi)
	if err != nil {
		return err
	}
	b.streams.add(stream)
	early, _, err := ws.Dialer{}.Upgrade(stream, &url.URL{Scheme: "ws", Host: firefox.BiDiHost, Path: path})
	if err != nil {
		return fmt.Errorf("there is no such session in Firefox: %w", err)
	} else if early == nil {
		early = bufio.NewReaderSize(stream, bufferSize)
	}
	b.browser = newSocket(early, stream)
	return nil
}

// sendCommands forwards the client's messages until it disconnects.
func (b *bidiRelay) sendCommands() error {
	frames := wsutil.NewServerSideReader(b.client)
	frames.OnIntermediate = func(header ws.Header, payload io.Reader) error {
		text, err := io.ReadAll(payload)
		if header.OpCode == ws.OpClose {
			return wsutil.ClosedError{}
		} else if err == nil && header.OpCode == ws.OpPing {
			return b.client.write(ws.NewPongFrame(text))
		}
		return err
	}
	for {
		header, err := frames.NextFrame()
		if err == nil && header.OpCode.IsControl() {
			err = frames.OnIntermediate(header, frames)
		} else if err == nil {
			err = b.sendCommand(header.OpCode, frames)
		}
		if err != nil {
			return err
		}
	}
}

func (b *bidiRelay) sendCommand(op ws.OpCode, payload io.Reader) error {
	message, err := io.ReadAll(io.LimitReader(payload, firefox.MaxPacket+1))
	if err != nil {
		return err
	} else if len(message) > firefox.MaxPacket {
		return fmt.Errorf("%w of %d MB", errTooLong, firefox.MaxPacket>>20)
	}
	var command struct {
		ID     *int64
		Method string
	}
	if json.Unmarshal(message, &command) == nil && command.ID != nil {
		switch {
		case command.Method == "session.new" && b.session.Load() == nil:
			session, err := b.route.takeSession()
			if err != nil {
				refusal, _ := json.Marshal(map[string]any{"type": "error", "id": command.ID, "error": "session not created", "message": err.Error()})
				return b.client.write(ws.NewTextFrame(refusal))
			}
			b.streams.add(session)
			b.session.Store(&sessionRight{session, *command.ID})
		case command.Method == "browser.close": // only the broker may close the browser
			message = fmt.Appendf(nil, `{"id":%d,"method":"session.end","params":{}}`, *command.ID)
		case command.Method == "browsingContext.close", command.Method == "browser.removeUserContext":
			b.route.beforeClosing()
		}
		b.usage.begin(*command.ID)
	}
	if b.browser.write(ws.MaskFrameInPlace(ws.NewFrame(op, true, message))) != nil {
		b.browser.close() // sendReplies then ends the relay
	}
	return nil
}

// sendReplies forwards Firefox's frames unchanged.
func (b *bidiRelay) sendReplies() {
	for {
		header, err := ws.ReadHeader(b.browser)
		if err != nil || header.OpCode == ws.OpClose {
			return
		}
		// Firefox writes a reply's type and then its id. An event has no id.
		start, _ := b.browser.Peek(int(min(header.Length, peekSize)))
		kind, rest, _ := bytes.Cut(start, []byte(`","id":`))
		number, _, _ := bytes.Cut(rest, []byte(","))
		id, notReply := strconv.ParseInt(string(number), 10, 64)
		if right := b.session.Load(); notReply == nil && right != nil && right.command == id && bytes.HasSuffix(kind, []byte(`"error`)) {
			_ = right.Close() // Firefox has made no session, so another client may
			b.session.Store(nil)
		}
		if b.client.forward(header, b.browser) != nil {
			return
		} else if notReply == nil {
			b.usage.finish(id)
		}
	}
}

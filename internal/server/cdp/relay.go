package cdp

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"io"
	"net/http"
	"strings"
	"time"

	"github.com/coder/websocket"

	"github.com/offstage-dev/offstage/internal/browser/devtools"
	"github.com/offstage-dev/offstage/internal/server/httpd"
	"github.com/offstage-dev/offstage/protocol"
)

// piece is the most of a browser's message that is held at a time. A longer one goes on in fragments.
const piece = 256 << 10

// reasonPatience is how long a client whose browser has hung up waits to be told why.
const reasonPatience = 500 * time.Millisecond

// relay joins a client's WebSocket to one of the browser's, until either ends.
func (r *route) relay(w http.ResponseWriter, request *http.Request, path string) {
	browser, err := r.dialBrowser(request.Context(), path)
	if refusal, ok := errors.AsType[*protocol.Error](err); ok {
		httpd.Fail(w, refusal)
		return
	} else if err != nil {
		r.unreachable(w, err)
		return
	}
	defer func() { _ = browser.CloseNow() }()
	// The origin has been seen to: it has the secret, or has sent none.
	client, err := websocket.Accept(w, request, &websocket.AcceptOptions{InsecureSkipVerify: true})
	if err != nil {
		return
	}
	defer func() { _ = client.CloseNow() }()
	browser.SetReadLimit(-1)
	client.SetReadLimit(devtools.MaxMessage)

	clientLeft, browserLeft := make(chan struct{}), make(chan struct{})
	go func() { defer close(clientLeft); sendCommands(browser, client) }()
	go func() { defer close(browserLeft); sendReplies(client, browser) }()
	select {
	case <-clientLeft:
	case <-browserLeft:
	case <-r.lifetime.Done():
	}
	if isClosed(browserLeft) && strings.HasPrefix(path, browserPath) { // so it has died, and the lease is about to end
		select {
		case <-r.lifetime.Done():
		case <-time.After(reasonPatience):
		}
	}
	if why := context.Cause(r.lifetime); why != nil {
		const longest = 123 // that a close frame can carry
		_ = client.Close(websocket.StatusGoingAway, strings.ToValidUTF8(why.Error()[:min(len(why.Error()), longest)], ""))
	} else {
		_ = client.Close(websocket.StatusNormalClosure, "")
	}
}

func isClosed(c <-chan struct{}) bool {
	select {
	case <-c:
		return true
	default:
		return false
	}
}

// sendCommands passes each message on whole, as Chromium wants it.
func sendCommands(browser, client *websocket.Conn) {
	ctx := context.Background()
	for {
		kind, message, err := client.Read(ctx)
		if err != nil {
			return
		}
		// The browser is the broker's to close. A client that is done with it, as
		// Puppeteer says by this, is answered and let go.
		if reply := answerClose(message); reply != nil {
			_ = client.Write(ctx, kind, reply)
			return
		}
		if browser.Write(ctx, kind, message) != nil {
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

func sendReplies(client, browser *websocket.Conn) {
	ctx, buffer := context.Background(), make([]byte, piece)
	for {
		kind, message, err := browser.Reader(ctx)
		if err != nil {
			return
		}
		n, err := fill(buffer, message)
		if errors.Is(err, io.EOF) {
			err = client.Write(ctx, kind, buffer[:n])
		} else if err == nil {
			err = stream(ctx, client, kind, buffer, message)
		}
		if err != nil {
			return
		}
	}
}

// fill is io.ReadFull, but with io.EOF only for a message that has come whole.
func fill(buffer []byte, message io.Reader) (n int, err error) {
	for n < len(buffer) && err == nil {
		var more int
		more, err = message.Read(buffer[n:])
		n += more
	}
	if err != nil && err != io.EOF { //nolint:errorlint // a wrapped EOF is a connection that was cut
		err = io.ErrUnexpectedEOF
	}
	return n, err
}

// stream sends a long message, of which buffer has the beginning.
func stream(ctx context.Context, client *websocket.Conn, kind websocket.MessageType, buffer []byte, rest io.Reader) error {
	w, err := client.Writer(ctx, kind)
	if err != nil {
		return err
	}
	if _, err := w.Write(buffer); err != nil {
		return err
	}
	if _, err := io.CopyBuffer(w, rest, buffer); err != nil {
		return err
	}
	return w.Close()
}

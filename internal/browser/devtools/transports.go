package devtools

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
	"strings"

	"github.com/coder/websocket"
)

// MaxMessage is the most bytes that a message may have where it has to be held whole.
const MaxMessage = 256 << 20

// direct reaches browsers without the user's HTTP proxy, and keeps no connection to one that may go.
var direct = &http.Client{Transport: &http.Transport{DisableKeepAlives: true}}

// SocketURL asks the browser at an endpoint where its own WebSocket is. Given that already, it asks nobody.
func SocketURL(ctx context.Context, endpoint string) (string, error) {
	if strings.HasPrefix(endpoint, "ws") {
		return endpoint, nil
	}
	address, err := url.JoinPath(endpoint, "json/version")
	if err != nil {
		return "", err
	}
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, address, nil)
	if err != nil {
		return "", err
	}
	response, err := direct.Do(request)
	if err != nil {
		return "", Unreachable(err)
	}
	defer response.Body.Close()
	var version struct{ WebSocketDebuggerURL string }
	if json.NewDecoder(io.LimitReader(response.Body, 1<<20)).Decode(&version) != nil || version.WebSocketDebuggerURL == "" {
		return "", fmt.Errorf("%s is no browser's CDP endpoint: it answered %s", request.URL.Host, response.Status)
	}
	return version.WebSocketDebuggerURL, nil
}

// Unreachable words a failure to connect without the URL, which may hold a secret.
func Unreachable(err error) error {
	if withURL, ok := errors.AsType[*url.Error](err); ok {
		err = withURL.Err
	}
	return fmt.Errorf("the browser cannot be reached: %w", err)
}

// Dial connects to the browser at an endpoint, or at the URL of its WebSocket.
func Dial(ctx context.Context, endpoint string) (*Conn, error) {
	address, err := SocketURL(ctx, endpoint)
	if err != nil {
		return nil, err
	}
	ws, _, err := websocket.Dial(ctx, address, &websocket.DialOptions{HTTPClient: direct}) //nolint:bodyclose // the library's to close
	if err != nil {
		return nil, Unreachable(err)
	}
	ws.SetReadLimit(MaxMessage)
	return newConn(socket{ws}), nil
}

type socket struct{ ws *websocket.Conn }

func (s socket) read() ([]byte, error) {
	_, text, err := s.ws.Read(context.Background())
	return text, err
}

func (s socket) write(ctx context.Context, text []byte) error {
	return s.ws.Write(ctx, websocket.MessageText, text)
}

func (s socket) close() { _ = s.ws.CloseNow() }

// OverPipe connects through the two pipes of --remote-debugging-pipe. Closing it closes the browser.
func OverPipe(from io.Reader, to io.WriteCloser) *Conn {
	return newConn(pipe{from: bufio.NewReader(from), to: to})
}

type pipe struct {
	from *bufio.Reader
	to   io.WriteCloser
}

func (p pipe) read() ([]byte, error) {
	text, err := p.from.ReadBytes(0)
	return bytes.TrimSuffix(text, []byte{0}), err
}

func (p pipe) write(_ context.Context, text []byte) error {
	_, err := p.to.Write(append(text, 0))
	return err
}

func (p pipe) close() { _ = p.to.Close() }

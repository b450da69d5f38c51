package devtools

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"strings"

	"github.com/coder/websocket"

	"github.com/offstage-dev/offstage/internal/browser/devtools/channel"
	"github.com/offstage-dev/offstage/internal/browser/devtools/hub"
)

// MaxMessage is the maximum size in bytes of a message that has to be held in memory whole.
const MaxMessage = 256 << 20

// direct is an HTTP client that bypasses the user's proxy. It keeps no idle connections, because a browser may exit at
// any time.
var direct = &http.Client{Transport: &http.Transport{DisableKeepAlives: true}}

// SocketURL asks the browser at endpoint for the URL of its own WebSocket. If endpoint is already a WebSocket URL
// or the address of a shim, SocketURL returns it unchanged.
func SocketURL(ctx context.Context, endpoint string) (string, error) {
	if strings.HasPrefix(endpoint, "ws") || BehindShim(endpoint) {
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
	// The WebSocket needs the same password as the endpoint.
	if socket, err := url.Parse(version.WebSocketDebuggerURL); err == nil && socket.User == nil && socket.Host == request.URL.Host {
		socket.User = request.URL.User
		return socket.String(), nil
	}
	return version.WebSocketDebuggerURL, nil
}

// Unreachable wraps a connection error for the user. It removes the URL, which may contain a secret.
func Unreachable(err error) error {
	if withURL, ok := errors.AsType[*url.Error](err); ok {
		err = withURL.Err
	}
	return fmt.Errorf("the browser cannot be reached: %w", err)
}

// Dial connects to the browser at an endpoint, at the URL of its WebSocket, or through its shim.
func Dial(ctx context.Context, endpoint string) (*Conn, error) {
	if BehindShim(endpoint) {
		c, _, err := dialShim(ctx, endpoint, hub.Request{})
		return c, err
	}
	address, err := SocketURL(ctx, endpoint)
	if err != nil {
		return nil, err
	}
	ws, _, err := websocket.Dial(ctx, address, &websocket.DialOptions{HTTPClient: direct}) //nolint:bodyclose // the library closes it
	if err != nil {
		return nil, Unreachable(err)
	}
	ws.SetReadLimit(MaxMessage)
	return &Conn{channel.New(socket{ws})}, nil
}

// With connects to the browser at endpoint, runs task, and closes the connection.
func With(ctx context.Context, endpoint string, task func(*Conn, context.Context) error) error {
	c, err := Dial(ctx, endpoint)
	if err != nil {
		return err
	}
	defer c.Close()
	return task(c, ctx)
}

type socket struct{ ws *websocket.Conn }

func (s socket) Read() ([]byte, error) {
	_, text, err := s.ws.Read(context.Background())
	return text, err
}

func (s socket) Write(ctx context.Context, text []byte) error {
	return s.ws.Write(ctx, websocket.MessageText, text)
}

func (s socket) Close() { _ = s.ws.CloseNow() }

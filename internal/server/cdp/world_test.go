package cdp_test

import (
	"bufio"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"net/url"
	"strings"
	"testing"
	"time"

	"github.com/gobwas/ws"

	"github.com/offstage-dev/offstage/internal/broker"
	"github.com/offstage-dev/offstage/internal/browser"
	"github.com/offstage-dev/offstage/internal/lease"
	"github.com/offstage-dev/offstage/internal/server/cdp"
	"github.com/offstage-dev/offstage/internal/server/httpd"
	"github.com/offstage-dev/offstage/internal/testing/rig"
	"github.com/offstage-dev/offstage/protocol"
)

// listing is what the fake browser answers under /json. HOST stands for its address. The title imitates an address field.
const listing = `[ {
   "devtoolsFrontendUrl": "https://frontend.test/inspector.html?ws=HOST/devtools/page/P1",
   "title": ", \"webSocketDebuggerUrl\": \"ws://title.test/devtools/page/P2\"",
   "webSocketDebuggerUrl": "ws://HOST/devtools/page/P1"
} ]`

// world is a gateway in front of a fake browser. The test plays both ends of each WebSocket.
type world struct {
	*cdp.Gateway
	t       *testing.T
	ports   httpd.Ports
	main    *httptest.Server // the broker's own port
	browser *httptest.Server
	// accepted receives the browser's end of each WebSocket.
	accepted chan socket
}

func newWorld(t *testing.T) *world {
	w := &world{t: t, accepted: make(chan socket, 1)}
	_, w.ports = httpd.OwnPorts(httpd.Ports{})
	w.browser = httptest.NewServer(http.HandlerFunc(w.serveAsBrowser))
	t.Cleanup(w.browser.Close)
	w.main = httptest.NewUnstartedServer(nil)
	w.Gateway = cdp.New(&url.URL{Scheme: "http", Host: w.main.Listener.Addr().String()}, w.ports)
	w.main.Config.Handler = w.Gateway
	w.main.Start()
	t.Cleanup(w.main.Close)
	return w
}

func (w *world) serveAsBrowser(reply http.ResponseWriter, r *http.Request) {
	switch r.URL.Path {
	case "/devtools/browser/real-id", "/devtools/page/P1":
		if conn, buffered, _, err := ws.UpgradeHTTP(r, reply); err == nil {
			s := newSocket(w.t, conn, buffered.Reader)
			s.path = r.URL.Path
			w.accepted <- s
		}
	case "/json/list":
		_, _ = io.WriteString(reply, strings.ReplaceAll(listing, "HOST", r.Host))
	case "/json/new":
		reply.WriteHeader(http.StatusCreated)
		fmt.Fprintf(reply, "%s %s, origin %q", r.Method, r.URL.RawQuery, r.Header.Get("Origin"))
	case "/redirect":
		http.Redirect(reply, r, "/json/list", http.StatusFound)
	case "/crash":
		panic(http.ErrAbortHandler)
	default:
		http.NotFound(reply, r)
	}
}

func (w *world) route(id lease.ID) broker.Route {
	return broker.Route{
		Lease: id, Secret: fmt.Sprint("secret", id), Surface: "b1",
		Handle: browser.Handle{Endpoint: w.browser.URL, Socket: "ws://" + w.browser.Listener.Addr().String() + "/devtools/browser/real-id"},
	}
}

// lent is an open route, with the addresses that its holder is given.
type lent struct {
	*protocol.Browser
	port int
	// bare is the URL of the lease's own port without the secret, and onMain is the URL on the broker's port with it.
	bare, onMain string
}

func (w *world) open(r broker.Route) lent {
	w.t.Helper()
	port, err := w.Open(r)
	w.t.Cleanup(func() { w.Close(r.Lease, "the test has ended") })
	rig.Check(w.t, err)
	b := w.Describe(lease.Record{ID: r.Lease, Secret: r.Secret, Surface: lease.SurfaceID(r.Surface), CDPPort: port})
	return lent{Browser: b, port: port, bare: "http://" + b.CDPAddr, onMain: w.main.URL + cdp.Prefix + r.Secret}
}

// expect makes a request that must get the given status, and returns the body. The header is names and values in turn.
func (w *world) expect(status int, method, address string, header ...string) string {
	w.t.Helper()
	client := &http.Client{
		Transport:     &http.Transport{DisableKeepAlives: true},
		CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
	}
	got, body := rig.Fetch(w.t.Context(), client, method, address, "", header...)
	if got != status {
		w.t.Fatalf("%s %s with %q: got %d, want %d: %s", method, address, header, got, status, body)
	}
	return body
}

const standardKey = "dGhlIHNhbXBsZSBub25jZQ==" // the example in RFC 6455

func handshake(key string) []string {
	return []string{"Upgrade", "WebSocket", "Connection", "keep-alive, Upgrade", "Sec-WebSocket-Version", "13", "Sec-WebSocket-Key", key}
}

// connect opens a WebSocket through the gateway, and returns both of its ends.
func (w *world) connect(address, key string) (client, browser socket) {
	w.t.Helper()
	request, err := http.NewRequestWithContext(w.t.Context(), http.MethodGet, strings.Replace(address, "ws://", "http://", 1), nil)
	rig.Check(w.t, err)
	for header := append(handshake(key), "Sec-WebSocket-Extensions", "permessage-deflate"); len(header) > 0; header = header[2:] {
		request.Header.Set(header[0], header[1])
	}
	conn, err := (&net.Dialer{}).DialContext(w.t.Context(), "tcp", request.URL.Host)
	rig.Check(w.t, err)
	client = newSocket(w.t, conn, bufio.NewReader(conn))
	client.masks = true
	rig.Check(w.t, request.Write(conn))
	response, err := http.ReadResponse(client.in, request)
	rig.Check(w.t, err)
	defer response.Body.Close()
	rig.Equal(w.t, "the handshake's status", response.StatusCode, http.StatusSwitchingProtocols)
	rig.Equal(w.t, "the extensions agreed to", response.Header.Get("Sec-WebSocket-Extensions"), "")
	if key == standardKey {
		rig.Equal(w.t, "the handshake's proof", response.Header.Get("Sec-WebSocket-Accept"), "s3pPLMBiTxaQ9kYGzzhZRbK+xOo=")
	}
	return client, <-w.accepted
}

// socket is one end of a WebSocket, on which a test sees and chooses every frame.
type socket struct {
	t     *testing.T
	conn  net.Conn
	in    *bufio.Reader
	masks bool   // it is a client's end
	path  string // at the browser's end, the path that the gateway asked for
}

func newSocket(t *testing.T, conn net.Conn, in *bufio.Reader) socket {
	t.Cleanup(func() { _ = conn.Close() })
	_ = conn.SetDeadline(time.Now().Add(rig.Timeout))
	return socket{t: t, conn: conn, in: in}
}

// send may be called from any goroutine.
func (s socket) send(op ws.OpCode, final bool, payload string) {
	s.t.Helper()
	frame := ws.NewFrame(op, final, []byte(payload))
	if s.masks {
		frame = ws.MaskFrameInPlace(frame)
	}
	if err := ws.WriteFrame(s.conn, frame); err != nil {
		s.t.Error(err)
	}
}

// receive returns the payload of the next frame, which must be a whole message of the given kind.
func (s socket) receive(op ws.OpCode) string {
	s.t.Helper()
	frame, err := ws.ReadFrame(s.in) //nolint:staticcheck // the test wants each frame whole, and chose its size
	rig.Check(s.t, err)
	rig.Equal(s.t, "a frame's kind, and whether it is final", []any{frame.Header.OpCode, frame.Header.Fin}, []any{op, true})
	if frame.Header.Masked {
		frame = ws.UnmaskFrameInPlace(frame)
	}
	return string(frame.Payload)
}

// expectClose reads a close frame that must have the given status, and returns its reason.
func (s socket) expectClose(want ws.StatusCode) string {
	s.t.Helper()
	status, reason := ws.ParseCloseFrameData([]byte(s.receive(ws.OpClose)))
	rig.Equal(s.t, "the close frame's status", status, want)
	return reason
}

// expectEnd waits for the other side to hang up, without having sent anything more.
func (s socket) expectEnd() {
	s.t.Helper()
	rest, err := io.ReadAll(s.in)
	rig.Check(s.t, err)
	rig.Equal(s.t, "what came before the end", string(rest), "")
}

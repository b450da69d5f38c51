package cdp

import (
	"context"
	"errors"
	"io"
	"net"
	"net/http"
	"net/url"
	"regexp"
	"strings"
	"sync"

	"github.com/coder/websocket"

	"github.com/offstage-dev/offstage/internal/broker"
	"github.com/offstage-dev/offstage/internal/browser/devtools"
	"github.com/offstage-dev/offstage/internal/server/httpd"
	"github.com/offstage-dev/offstage/protocol"
)

// browserPath begins the path of a browser's own WebSocket. Clients know it by that.
const browserPath = "/devtools/browser/"

// route is one lease's way to its browser.
type route struct {
	broker.Way
	lifetime context.Context
	end      context.CancelCauseFunc
	upstream *http.Client
	listener net.Listener // these two are nil if it has no port of its own
	server   *http.Server

	mu    sync.Mutex
	conns map[net.Conn]bool // to the browser
}

func newRoute(way broker.Way) *route {
	r := &route{Way: way, conns: map[net.Conn]bool{}}
	r.lifetime, r.end = context.WithCancelCause(context.Background())
	r.upstream = &http.Client{
		Transport:     &http.Transport{DialContext: r.dial, DisableKeepAlives: true, DisableCompression: true},
		CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
	}
	return r
}

func (r *route) dial(ctx context.Context, network, address string) (net.Conn, error) {
	conn, err := (&net.Dialer{}).DialContext(ctx, network, address)
	if err != nil {
		return nil, err
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.lifetime.Err() != nil {
		_ = conn.Close()
		return nil, context.Cause(r.lifetime)
	}
	r.conns[conn] = true
	return &listed{Conn: conn, route: r}, nil
}

type listed struct {
	net.Conn
	route *route
}

func (l *listed) Close() error {
	l.route.mu.Lock()
	delete(l.route.conns, l.Conn)
	l.route.mu.Unlock()
	return l.Conn.Close()
}

func (r *route) close(why string) {
	r.mu.Lock()
	r.end(errors.New(why))
	for conn := range r.conns {
		_ = conn.Close()
	}
	r.mu.Unlock()
	if r.server != nil {
		_ = r.listener.Close() // the server may not have begun to serve it
		_ = r.server.Close()
	}
}

// own is the handler of the lease's own port. Without the secret it admits what Chromium's port does.
func (r *route) own() http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, request *http.Request) {
		base := "http://" + request.Host
		if !strings.HasPrefix(request.URL.Path, Prefix) {
			if request.Header.Get("Origin") != "" || !httpd.IsLiteralHost(request.Host) {
				httpd.Fail(w, protocol.Errorf(protocol.NotYours, "without the lease's secret a request may have neither an Origin nor a named Host; use cdp_url or ws_url"))
				return
			}
			r.serve(w, request, base, request.URL.Path)
		} else if secret, rest := split(request.URL.Path); httpd.SameSecret(secret, r.Secret) {
			r.serve(w, request, base+Prefix+secret, rest)
		} else {
			httpd.Fail(w, errStale)
		}
	})
}

// serve passes on a request for path. Base is where its client finds this route.
func (r *route) serve(w http.ResponseWriter, request *http.Request, base, path string) {
	if r.Visit != nil {
		defer r.Visit()()
	}
	if httpd.WantsSocket(request) {
		r.relay(w, request, path)
		return
	}
	target := strings.TrimSuffix(r.Endpoint, "/") + (&url.URL{Path: path, RawQuery: request.URL.RawQuery}).RequestURI()
	onward, err := http.NewRequestWithContext(request.Context(), request.Method, target, nil)
	if err != nil {
		httpd.Fail(w, protocol.Errorf(protocol.BadRequest, "that is no request for a browser"))
		return
	}
	response, err := r.upstream.Do(onward)
	if err != nil {
		r.unreachable(w, err)
		return
	}
	defer response.Body.Close()
	body, err := io.ReadAll(io.LimitReader(response.Body, devtools.MaxMessage))
	if err != nil {
		r.unreachable(w, err)
		return
	}
	if strings.HasPrefix(path, "/json") {
		body = pointAt(base, body)
	}
	w.Header().Set("Content-Type", response.Header.Get("Content-Type"))
	w.WriteHeader(response.StatusCode)
	_, _ = w.Write(body)
}

func (r *route) unreachable(w http.ResponseWriter, err error) {
	if r.lifetime.Err() != nil {
		httpd.Fail(w, errStale)
	} else {
		httpd.Fail(w, protocol.Errorf(protocol.StartFailed, "%v", devtools.Unreachable(err)))
	}
}

// A quote inside a JSON string is escaped, so no page's title or URL can pass for one of these members.
var (
	socketMember   = regexp.MustCompile(`([{,]\s*"webSocketDebuggerUrl":\s*")[^"]*(/devtools/[^"]*")`)
	frontendMember = regexp.MustCompile(`([{,]\s*"devtoolsFrontendUrl(?:Compat)?":\s*"[^"]*[?&])wss?=[^"]*(/devtools/[^"]*")`)
)

// pointAt rewrites the browser's addresses in a listing, which would lead round the gateway.
func pointAt(base string, listing []byte) []byte {
	socket := strings.ReplaceAll(asSocket(base), "$", "$$")
	listing = socketMember.ReplaceAll(listing, []byte("${1}"+socket+"${2}"))
	return frontendMember.ReplaceAll(listing, []byte("${1}"+strings.Replace(socket, "://", "=", 1)+"${2}"))
}

// dialBrowser opens the WebSocket that a client asked for by path.
func (r *route) dialBrowser(ctx context.Context, path string) (*websocket.Conn, error) {
	address := strings.TrimSuffix(r.Endpoint, "/") + (&url.URL{Path: path}).EscapedPath()
	if path == browserPath+r.Surface || path == "/" {
		address = r.Socket
	}
	ws, response, err := websocket.Dial(ctx, address, &websocket.DialOptions{HTTPClient: r.upstream}) //nolint:bodyclose // the library's to close
	if err != nil && response != nil {
		return nil, protocol.Errorf(protocol.NoLease, "the browser has no such target: it answered %s", response.Status)
	}
	return ws, err
}

package cdp

import (
	"context"
	"errors"
	"io"
	"net"
	"net/http"
	"net/url"
	"strings"
	"sync"
	"sync/atomic"

	"github.com/offstage-dev/offstage/internal/broker"
	"github.com/offstage-dev/offstage/internal/browser"
	"github.com/offstage-dev/offstage/internal/browser/devtools"
	"github.com/offstage-dev/offstage/internal/browser/spec"
	"github.com/offstage-dev/offstage/internal/server/httpd"
	"github.com/offstage-dev/offstage/internal/system/peer"
	"github.com/offstage-dev/offstage/internal/util/text"
	"github.com/offstage-dev/offstage/protocol"
)

// browserPath is the path prefix of a browser's own WebSocket. Clients use it to tell that socket from a page's.
const browserPath = "/devtools/browser/"

// pagePath is the path prefix of the WebSocket of any other target.
const pagePath = "/devtools/page/"

// route connects one lease's clients to its browser.
type route struct {
	broker.Route
	lifetime    context.Context
	end         context.CancelCauseFunc
	upstream    *http.Client
	replaceable bool           // it is the inner route of an on-demand lease
	listeners   []net.Listener // listeners and server are nil if the lease has no port of its own
	server      *http.Server
	inner       atomic.Pointer[route] // for an on-demand lease, the route to its current browser

	driver atomic.Pointer[geckodriver] // the one that last took a Firefox's session

	mu    sync.Mutex
	conns map[net.Conn]bool // the open connections to the browser
}

func newRoute(config broker.Route) *route {
	r := &route{Route: config, conns: map[net.Conn]bool{}}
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
	return r.track(conn)
}

// bound returns a context that also ends when the route does.
func (r *route) bound(ctx context.Context) (context.Context, context.CancelFunc) {
	ctx, cancel := context.WithCancel(ctx)
	stop := context.AfterFunc(r.lifetime, cancel)
	return ctx, func() { stop(); cancel() }
}

// track makes sure that a connection to the browser is closed when the route is.
func (r *route) track(conn net.Conn) (net.Conn, error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.lifetime.Err() != nil {
		_ = conn.Close()
		return nil, context.Cause(r.lifetime)
	}
	r.conns[conn] = true
	return &trackedConn{Conn: conn, route: r}, nil
}

type trackedConn struct {
	net.Conn
	route *route
}

func (c *trackedConn) Close() error {
	c.route.mu.Lock()
	delete(c.route.conns, c.Conn)
	c.route.mu.Unlock()
	return c.Conn.Close()
}

func (r *route) close(why string) {
	r.mu.Lock()
	r.end(errors.New(why))
	for conn := range r.conns {
		_ = conn.Close()
	}
	r.mu.Unlock()
	r.switchTo(browser.Handle{}, why)
	if r.server != nil {
		for _, listener := range r.listeners {
			_ = listener.Close() // the server may not have begun to serve it
		}
		_ = r.server.Close()
	}
}

// ownPortHandler returns the handler for the lease's own port. A request without the secret must come from a user who is
// admitted. As on Chromium's own debugging port, it must also not look like a web page's.
func (r *route) ownPortHandler(admitted peer.Policy) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, request *http.Request) {
		base := "http://" + request.Host
		if !strings.HasPrefix(request.URL.Path, Prefix) {
			if request.Header.Get("Origin") != "" || !httpd.IsLiteralHost(request.Host) {
				httpd.Fail(w, protocol.Errorf(protocol.NotYours, "without the lease's secret a request may have neither an Origin nor a named Host; use cdp_url or ws_url"))
				return
			}
			if err := admitted.Check(httpd.Conn(request), r.Guests); err != nil {
				httpd.Fail(w, protocol.Errorf(protocol.NotYours, "%v, and cdp_addr admits only the broker's user, root, the user who took the lease and "+
					"the lease's own processes; use ws_url, or start the broker with --cdp-addr-users USER or --cdp-addr-users any", err))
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

// serve forwards a request for path to the browser. The base argument is the URL at which the client reaches this
// route.
func (r *route) serve(w http.ResponseWriter, request *http.Request, base, path string) {
	if r.Visit != nil {
		defer r.Visit()()
	}
	if r.Connect != nil {
		r.serveOnDemand(w, request, base, path)
		return
	}
	if r.Engine == spec.Firefox {
		r.serveBiDi(w, request, path)
		return
	}
	if httpd.WantsSocket(request) {
		var usage *usage
		if r.Use != nil {
			usage = newUsage(r.Use, r.Use())
			defer usage.close()
		}
		r.relay(w, request, path, usage)
		return
	}
	if strings.HasPrefix(path, "/json/close/") {
		r.beforeClosing()
	}
	if devtools.BehindShim(r.Endpoint) {
		r.serveListing(w, request, base, path)
		return
	}
	target := strings.TrimSuffix(r.Endpoint, "/") + (&url.URL{Path: path, RawQuery: request.URL.RawQuery}).RequestURI()
	forwarded, err := http.NewRequestWithContext(request.Context(), request.Method, target, nil)
	if err != nil {
		httpd.Fail(w, protocol.Errorf(protocol.BadRequest, "that is no request for a browser"))
		return
	}
	response, err := r.upstream.Do(forwarded)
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

func (r *route) unreachable(w http.ResponseWriter, err error) { r.failed(w, devtools.Unreachable(err)) }

// failed answers a request that the browser did not serve.
func (r *route) failed(w http.ResponseWriter, err error) {
	if r.lifetime.Err() != nil {
		httpd.Fail(w, errStale)
	} else {
		httpd.Fail(w, protocol.Errorf(protocol.StartFailed, "%v", err))
	}
}

// These match the address fields in the browser's JSON listings. Quotes inside a JSON string are escaped, so a page's
// title or URL cannot imitate one of these fields.
var (
	socketField   = text.Pattern(`([{,]\s*"webSocketDebuggerUrl":\s*")[^"]*(/devtools/[^"]*")`)
	frontendField = text.Pattern(`([{,]\s*"devtoolsFrontendUrl(?:Compat)?":\s*"[^"]*[?&])wss?=[^"]*(/devtools/[^"]*")`)
)

// pointAt rewrites the browser's addresses in a listing to point at base, because the originals would bypass the
// gateway.
func pointAt(base string, listing []byte) []byte {
	address := strings.ReplaceAll(asSocket(base), "$", "$$")
	listing = socketField().ReplaceAll(listing, []byte("${1}"+address+"${2}"))
	return frontendField().ReplaceAll(listing, []byte("${1}"+strings.Replace(address, "://", "=", 1)+"${2}"))
}

// Package cdp is the gateway: the only way from a holder to its browser, so that it can be cut when the lease ends.
package cdp

import (
	"cmp"
	"crypto/sha256"
	"fmt"
	"net"
	"net/http"
	"net/url"
	"strings"
	"sync"

	"github.com/offstage-dev/offstage/internal/broker"
	"github.com/offstage-dev/offstage/internal/lease"
	"github.com/offstage-dev/offstage/internal/server/httpd"
	"github.com/offstage-dev/offstage/protocol"
)

// Prefix begins the path of every URL that carries a lease's secret.
const Prefix = "/cdp/"

// Gateway is a [broker.Gateway], and the handler of paths under Prefix.
type Gateway struct {
	base  *url.URL // the broker's own
	ports httpd.Ports
	// lastPort belongs to the loop. It is ahead of the machine's while leases are opening.
	lastPort int

	mu       sync.Mutex
	byLease  map[lease.ID]*route
	bySecret map[[sha256.Size]byte]*route // hashed, so that the time a lookup takes tells nothing
}

// New returns a gateway that is served at base, and takes each lease's own port from ports.
func New(base *url.URL, ports httpd.Ports) *Gateway {
	return &Gateway{base: base, ports: ports, byLease: map[lease.ID]*route{}, bySecret: map[[sha256.Size]byte]*route{}}
}

// Open makes the way to a lease's browser. That stands even if its own port cannot be had.
func (g *Gateway) Open(way broker.Way) (port int, err error) {
	r := newRoute(way)
	var listener net.Listener
	if way.Port != 0 {
		listener, err = httpd.ListenLoopback(way.Port)
	} else {
		listener, err = g.ports.ListenAfter(cmp.Or(g.lastPort, way.LastPort))
	}
	if err == nil {
		if port = listener.Addr().(*net.TCPAddr).Port; way.Port == 0 {
			g.lastPort = port
		}
		r.listener, r.server = listener, httpd.NewServer(r.own())
		go func() { _ = r.server.Serve(httpd.Limit(listener)) }()
	} else {
		err = fmt.Errorf("cannot open a port for the browser: %w", err)
	}
	g.mu.Lock()
	defer g.mu.Unlock()
	g.byLease[way.Lease], g.bySecret[sha256.Sum256([]byte(way.Secret))] = r, r
	return port, err
}

// Close cuts a lease's clients from its browser before it returns, and tells them why.
func (g *Gateway) Close(id lease.ID, why string) {
	g.mu.Lock()
	r := g.byLease[id]
	if r != nil {
		delete(g.byLease, id)
		delete(g.bySecret, sha256.Sum256([]byte(r.Secret)))
	}
	g.mu.Unlock()
	if r != nil {
		r.close(why)
	}
}

// Describe returns a lease's addresses for a client on this machine.
//
// Puppeteer and chromedp drop the path of an http URL, and the secret with it.
// So cdp_url is on the lease's own port, where they find the browser even so.
func (g *Gateway) Describe(l lease.Record) *protocol.Browser {
	own := &url.URL{Scheme: "http", Host: fmt.Sprint("127.0.0.1:", l.CDPPort)}
	base := g.base
	if base.Scheme == "https" { // its certificate will hardly be for 127.0.0.1
		base = own
	}
	b := addresses(base, l.Secret, string(l.Surface))
	b.CDPAddr, b.CDPURL = own.Host, own.String()+Prefix+l.Secret
	return b
}

// Rebase returns a lease's addresses for a client that reaches the broker at base, and no other port of this machine.
func Rebase(b *protocol.Browser, base *url.URL) *protocol.Browser {
	_, secret, _ := strings.Cut(b.CDPURL, Prefix)
	return addresses(base, secret, b.Surface)
}

func addresses(base *url.URL, secret, surface string) *protocol.Browser {
	root := strings.TrimSuffix(base.String(), "/") + Prefix + secret
	return &protocol.Browser{Surface: surface, CDPURL: root, WSURL: asSocket(root) + browserPath + surface}
}

func asSocket(httpURL string) string { return "ws" + strings.TrimPrefix(httpURL, "http") }

var errStale = protocol.Errorf(protocol.NoLease, "this URL leads to no browser: its lease has ended, or its secret is wrong")

// split takes a path under Prefix apart.
func split(path string) (secret, rest string) {
	secret, rest, _ = strings.Cut(strings.TrimPrefix(path, Prefix), "/")
	return secret, "/" + rest
}

func (g *Gateway) ServeHTTP(w http.ResponseWriter, request *http.Request) {
	secret, rest := split(request.URL.Path)
	g.mu.Lock()
	r := g.bySecret[sha256.Sum256([]byte(secret))]
	g.mu.Unlock()
	if r == nil {
		httpd.Fail(w, errStale)
		return
	}
	r.serve(w, request, httpd.Base(request).String()+Prefix+secret, rest)
}

// Relay answers a request for a WebSocket with a lease's browser, and returns when either has gone.
func (g *Gateway) Relay(w http.ResponseWriter, request *http.Request, id lease.ID) {
	if r := g.route(id); r != nil {
		r.relay(w, request, browserPath+r.Surface)
	} else {
		httpd.Fail(w, errStale)
	}
}

func (g *Gateway) route(id lease.ID) *route {
	g.mu.Lock()
	defer g.mu.Unlock()
	return g.byLease[id]
}

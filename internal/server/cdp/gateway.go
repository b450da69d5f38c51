// Package cdp is the gateway that carries all traffic between a lease holder and its browser: CDP for Chromium, and
// WebDriver BiDi and Marionette for Firefox. Because the holder is given no other route, the broker can cut off access
// when the lease ends.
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
	"github.com/offstage-dev/offstage/internal/browser/spec"
	"github.com/offstage-dev/offstage/internal/lease"
	"github.com/offstage-dev/offstage/internal/server/httpd"
	"github.com/offstage-dev/offstage/internal/system/peer"
	"github.com/offstage-dev/offstage/protocol"
)

// Prefix is the path prefix of every URL that contains a lease's secret.
const Prefix = "/cdp/"

// Gateway is a [broker.Gateway], and the handler of paths under Prefix.
type Gateway struct {
	// Admitted says which users of this machine may connect without a lease's secret. Set it before the first Open.
	Admitted peer.Policy

	base  *url.URL // the broker's own URL
	ports httpd.Ports
	// lastPort is the port most recently given to a new lease. Only the broker's loop uses it. It is ahead of the lease
	// machine's record while leases are being opened.
	lastPort int

	mu       sync.Mutex
	byLease  map[lease.ID]*route
	bySecret map[[sha256.Size]byte]*route // keyed by hash, so that the time a lookup takes reveals nothing about a secret
}

// New returns a gateway that is served at base, and takes each lease's own port from ports.
func New(base *url.URL, ports httpd.Ports) *Gateway {
	return &Gateway{base: base, ports: ports, byLease: map[lease.ID]*route{}, bySecret: map[[sha256.Size]byte]*route{}}
}

// Open creates the route to a lease's browser, and returns the lease's own port. If that port cannot be opened, Open
// returns an error, but the route still works through the broker's URL. A Firefox also gets the port before that one, for
// Marionette.
func (g *Gateway) Open(config broker.Route) (port int, err error) {
	r := newRoute(config)
	if config.Connect != nil {
		r.switchTo(config.Handle, "")
	}
	count := 1
	if config.Engine == spec.Firefox {
		count = 2
	}
	if config.Port != 0 {
		r.listeners, err = httpd.ListenRun(config.Port+1-count, count)
	} else {
		r.listeners, err = g.ports.ListenRunAfter(cmp.Or(g.lastPort, config.LastPort), count)
	}
	if err == nil {
		listener := r.listeners[count-1]
		if port = listener.Addr().(*net.TCPAddr).Port; config.Port == 0 {
			g.lastPort = port
		}
		r.server = httpd.NewServer(r.ownPortHandler(g.Admitted))
		go func() { _ = r.server.Serve(httpd.Limit(listener)) }()
		if config.Engine == spec.Firefox {
			go r.acceptMarionette(httpd.Limit(r.listeners[0]), g.Admitted, bidiURL(ownURL(port), config.Secret))
		}
	} else {
		err = fmt.Errorf("cannot open a port for the browser: %w", err)
	}
	g.mu.Lock()
	defer g.mu.Unlock()
	g.byLease[config.Lease], g.bySecret[sha256.Sum256([]byte(config.Secret))] = r, r
	return port, err
}

// Close disconnects a lease's clients from its browser before it returns, and sends them the reason.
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
// Puppeteer and chromedp drop the path of an http URL, which contains the secret. So cdp_url uses the lease's own port,
// where they can find the browser without the secret.
func (g *Gateway) Describe(l lease.Record) *protocol.Browser {
	own := ownURL(l.CDPPort)
	if l.Engine == spec.Firefox {
		return &protocol.Browser{Surface: string(l.Surface), BiDiURL: bidiURL(own, l.Secret), MarionettePort: l.CDPPort - 1}
	}
	base := g.base
	if base.Scheme == "https" { // the broker's certificate is unlikely to be valid for 127.0.0.1
		base = own
	}
	surface := string(l.Surface)
	if l.OnDemand != nil {
		surface = onDemandSurface
	}
	b := addresses(base, l.Secret, surface)
	b.CDPAddr, b.CDPURL = own.Host, own.String()+Prefix+l.Secret
	return b
}

func ownURL(port int) *url.URL { return &url.URL{Scheme: "http", Host: fmt.Sprint("127.0.0.1:", port)} }

// Rebase returns a lease's addresses for a client that reaches the broker at base, and cannot reach any other port on
// this machine.
func Rebase(b *protocol.Browser, base *url.URL) *protocol.Browser {
	if _, path, ok := strings.Cut(b.BiDiURL, Prefix); ok {
		return &protocol.Browser{Surface: b.Surface, BiDiURL: bidiURL(base, strings.TrimSuffix(path, bidiPath))}
	}
	_, secret, _ := strings.Cut(b.CDPURL, Prefix)
	return addresses(base, secret, b.Surface)
}

func addresses(base *url.URL, secret, surface string) *protocol.Browser {
	root := strings.TrimSuffix(base.String(), "/") + Prefix + secret
	return &protocol.Browser{Surface: surface, CDPURL: root, WSURL: asSocket(root) + browserPath + surface}
}

func asSocket(httpURL string) string { return "ws" + strings.TrimPrefix(httpURL, "http") }

var errStale = protocol.Errorf(protocol.NoLease, "this URL leads to no browser: its lease has ended, or its secret is wrong")

// split splits a path under Prefix into the secret and the rest of the path.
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

// Relay upgrades the request to a WebSocket and connects it to a lease's browser. It returns when either side
// disconnects.
func (g *Gateway) Relay(w http.ResponseWriter, request *http.Request, id lease.ID) {
	switch r := g.route(id); {
	case r == nil:
		httpd.Fail(w, errStale)
	case r.Engine == spec.Firefox:
		r.serve(w, request, "", bidiPath)
	default:
		r.serve(w, request, "", browserPath+r.Surface)
	}
}

func (g *Gateway) route(id lease.ID) *route {
	g.mu.Lock()
	defer g.mu.Unlock()
	return g.byLease[id]
}

package daemon

import (
	"crypto/tls"
	"fmt"
	"net"
	"net/http"
	"net/url"
	"runtime"

	"github.com/offstage-dev/offstage/internal/broker"
	"github.com/offstage-dev/offstage/internal/broker/logfile"
	"github.com/offstage-dev/offstage/internal/config"
	"github.com/offstage-dev/offstage/internal/daemon/metrics"
	"github.com/offstage-dev/offstage/internal/lease"
	"github.com/offstage-dev/offstage/internal/server/api"
	"github.com/offstage-dev/offstage/internal/server/auth"
	"github.com/offstage-dev/offstage/internal/server/cdp"
	"github.com/offstage-dev/offstage/internal/server/httpd"
	"github.com/offstage-dev/offstage/internal/server/pdpp"
	"github.com/offstage-dev/offstage/internal/server/standby"
	"github.com/offstage-dev/offstage/internal/server/web"
	"github.com/offstage-dev/offstage/internal/system/home"
	"github.com/offstage-dev/offstage/internal/system/peer"
	"github.com/offstage-dev/offstage/protocol"
)

// site is the broker's HTTP server. It is opened before the broker, because the broker needs its gateway.
type site struct {
	listener net.Listener
	base     *url.URL
	public   *url.URL    // or nil
	tls      *tls.Config // or nil
	token    string
	gateway  *cdp.Gateway
	shows    pdpp.Presentations

	server *http.Server // or nil, until start is called
	// These are set if the store is one that standbys can share.
	peer   standby.Peer
	router *standby.Router
}

func openSite(s config.Settings, log *logfile.Log) (_ *site, err error) {
	opened := &site{public: s.PublicURL, shows: presentations(s.Allocator)}
	admitted, err := peer.NewPolicy(s.CDPAddrUsers)
	if err != nil {
		return nil, fmt.Errorf("--cdp-addr-users: %w", err)
	}
	if s.TokenFile != "" {
		opened.token, err = home.ReadToken(s.TokenFile)
	} else {
		opened.token, err = httpd.Token(s.Paths.State)
	}
	if err == nil && s.TLSCert != "" {
		opened.tls, err = httpd.TLS(s.TLSCert, s.TLSKey)
	}
	if err != nil {
		return nil, err
	}
	httpPorts, cdpPorts := httpd.OwnPorts(httpd.Ports{First: s.Rules.FirstPort, Last: s.Rules.LastPort})
	if opened.listener, opened.base, err = httpd.Listen(s.HTTP, httpPorts, s.Paths.State); err != nil {
		return nil, err
	}
	if opened.listener = httpd.Limit(opened.listener); opened.tls != nil {
		opened.listener, opened.base.Scheme = tls.NewListener(opened.listener, opened.tls), "https"
	}
	opened.gateway = cdp.New(opened.base, cdpPorts)
	opened.gateway.Admitted = admitted
	if s.Postgres != "" {
		opened.peer = standby.NewPeer(opened.listener.Addr().(*net.TCPAddr), s.Advertise, opened.tls != nil)
		opened.router = standby.NewRouter(opened.peer, opened.token, log.Printf)
	}
	return opened, nil
}

// presentations returns the ways in which an allocator is known to hide its browsers from the user.
func presentations(allocator string) pdpp.Presentations {
	switch {
	case allocator == config.Host, allocator == config.Static:
		return nil
	case allocator != config.Local, runtime.GOOS == "linux":
		return pdpp.Presentations{pdpp.Headless, pdpp.OnXvfb}
	case runtime.GOOS == "windows":
		return pdpp.Presentations{pdpp.Headless, pdpp.Concealed}
	}
	return pdpp.Presentations{pdpp.Headless}
}

func (s *site) describe() protocol.HTTP {
	described := protocol.HTTP{URL: s.base.String(), Token: s.token}
	if s.public != nil {
		described.PublicURL = s.public.String()
	}
	return described
}

// routes returns the handler of all the HTTP routes.
func (s *site) routes(b *broker.Broker, rules lease.Config, meter *metrics.Meter) http.Handler {
	mux, gate := http.NewServeMux(), auth.NewGate(b, s.token)
	mux.Handle(cdp.Prefix, s.gateway)
	(&api.Server{Gate: gate, Gateway: s.gateway, Metrics: meter.Handler(rules, b.Status)}).Mount(mux)
	web.Mount(mux, gate, rules)
	return (&pdpp.Server{Gate: gate, Shows: s.shows}).Before(mux)
}

// serve answers requests with routes until close is called. A standby's listener is already being served.
func (s *site) serve(routes http.Handler, local standby.Local) {
	if s.public != nil {
		routes = httpd.Public(s.public, routes)
	}
	if s.router != nil {
		local.Handler, routes = routes, s.router
		s.router.Activate(&local)
	}
	if s.server == nil {
		s.start(routes)
	}
}

func (s *site) start(handler http.Handler) {
	s.server = httpd.NewServer(handler)
	go func() { _ = s.server.Serve(s.listener) }()
}

func (s *site) close() {
	if s.server != nil {
		_ = s.server.Close()
	}
	_ = s.listener.Close()
}

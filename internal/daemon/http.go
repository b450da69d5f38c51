package daemon

import (
	"crypto/tls"
	"net"
	"net/http"
	"net/url"
	"runtime"

	"github.com/offstage-dev/offstage/internal/broker"
	"github.com/offstage-dev/offstage/internal/config"
	"github.com/offstage-dev/offstage/internal/home"
	"github.com/offstage-dev/offstage/internal/lease"
	"github.com/offstage-dev/offstage/internal/metrics"
	"github.com/offstage-dev/offstage/internal/server/api"
	"github.com/offstage-dev/offstage/internal/server/cdp"
	"github.com/offstage-dev/offstage/internal/server/httpd"
	"github.com/offstage-dev/offstage/internal/server/pdpp"
	"github.com/offstage-dev/offstage/internal/server/web"
	"github.com/offstage-dev/offstage/protocol"
)

// site is the broker's HTTP side. It is opened before the broker, which needs its gateway.
type site struct {
	listener net.Listener
	base     *url.URL
	public   *url.URL    // or nil
	tls      *tls.Config // or nil
	token    string
	gateway  *cdp.Gateway
	shows    pdpp.Presentations
}

func openSite(s config.Settings) (_ *site, err error) {
	opened := &site{public: s.PublicURL, shows: presentations(s.Allocator)}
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
	return opened, nil
}

// presentations are the ways in which an allocator is known to keep its browsers out of sight.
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

// serve opens the front doors, until the returned function is called.
func (s *site) serve(b *broker.Broker, rules lease.Config, meter *metrics.Meter) (stop func()) {
	mux := http.NewServeMux()
	mux.Handle(cdp.Prefix, s.gateway)
	(&api.Server{Broker: b, Gateway: s.gateway, Token: s.token, Metrics: meter.Handler(rules, b.Status)}).Mount(mux)
	web.Mount(mux, b, rules, s.token)
	server := httpd.NewServer((&pdpp.Server{Broker: b, Token: s.token, Shows: s.shows}).Before(mux))
	if s.public != nil {
		server.Handler = httpd.Public(s.public, server.Handler)
	}
	go func() { _ = server.Serve(s.listener) }()
	return func() { _ = server.Close() }
}

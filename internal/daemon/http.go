package daemon

import (
	"net"
	"net/http"
	"net/url"

	"github.com/offstage-dev/offstage/internal/broker"
	"github.com/offstage-dev/offstage/internal/config"
	"github.com/offstage-dev/offstage/internal/server/api"
	"github.com/offstage-dev/offstage/internal/server/cdp"
	"github.com/offstage-dev/offstage/internal/server/httpd"
)

// site is the broker's HTTP side. It is opened before the broker, which needs its gateway.
type site struct {
	listener net.Listener
	base     *url.URL
	token    string
	gateway  *cdp.Gateway
}

func openSite(s config.Settings) (*site, error) {
	token, err := httpd.Token(s.Paths.State)
	if err != nil {
		return nil, err
	}
	httpPorts, cdpPorts := httpd.OwnPorts(httpd.Ports{First: s.Rules.FirstPort, Last: s.Rules.LastPort})
	listener, base, err := httpd.Listen(s.HTTP, httpPorts, s.Paths.State)
	if err != nil {
		return nil, err
	}
	return &site{listener: listener, base: base, token: token, gateway: cdp.New(base, cdpPorts)}, nil
}

// serve opens the front doors, until the returned function is called.
func (s *site) serve(b *broker.Broker) (stop func()) {
	mux := http.NewServeMux()
	mux.Handle(cdp.Prefix, s.gateway)
	(&api.Server{Broker: b, Gateway: s.gateway, Token: s.token}).Mount(mux)
	server := httpd.NewServer(mux)
	go func() { _ = server.Serve(httpd.Limit(s.listener)) }()
	return func() { _ = server.Close() }
}

// Package api serves the broker's HTTP API. Its routes are described in docs/openapi.yaml.
package api

import (
	"net/http"

	"github.com/offstage-dev/offstage/internal/broker"
	"github.com/offstage-dev/offstage/internal/server/auth"
	"github.com/offstage-dev/offstage/internal/server/cdp"
	"github.com/offstage-dev/offstage/internal/server/httpd"
	"github.com/offstage-dev/offstage/protocol"
)

// Server answers the API's requests.
type Server struct {
	Gate    *auth.Gate
	Gateway *cdp.Gateway
	Metrics http.Handler
}

// call is one request, once its token has been checked.
type call struct {
	*Server
	// Broker is the broker as the request's user sees it. It is nil for a route that needs no token.
	Broker *broker.Access
}

// access is how a client must present the token for a route.
type access int

const (
	byHeader        access = iota
	byHeaderOrQuery        // for WebSocket clients, few of which can set a header
	open
)

type route struct {
	pattern string
	access  access
	handle  func(*call, http.ResponseWriter, *http.Request)
}

var routes = []route{
	{"POST /v1/leases", byHeader, replying((*call).take)},
	{"DELETE /v1/leases", byHeader, replying((*call).withdraw)},
	{"GET /v1/leases/{id}", byHeader, replying((*call).inspect)},
	{"DELETE /v1/leases/{id}", byHeader, replying((*call).release)},
	{"POST /v1/leases/{id}/renew", byHeader, replying((*call).renew)},
	{"POST /v1/end", byHeader, replying((*call).end)},
	{"GET /v1/hello", byHeader, replying((*call).hello)},
	{"GET /v1/leases/{id}/screenshot", byHeader, (*call).screenshot},
	{"POST /v1/leases/{id}/link", byHeader, replying((*call).link)},
	{"POST /v1/leases/{id}/keep-pages", byHeader, replying((*call).keepPages)},
	{"POST /v1/leases/{id}/frame", byHeader, replying((*call).frame)},
	{"POST /v1/leases/{id}/output", byHeader, replying((*call).output)},
	{"POST /v1/ui", byHeader, replying((*call).ui)},
	{"GET /metrics", byHeader, (*call).metrics},
	{"GET /v1/cdp", byHeaderOrQuery, (*call).socket},
	{"GET /v1/status", byHeader, (*call).status},
	{"GET /v1/events", byHeader, (*call).events},
	{"GET /v1/tokens", byHeader, replying((*call).tokens)},
	{"POST /v1/tokens", byHeader, replying((*call).addToken)},
	{"DELETE /v1/tokens/{name}", byHeader, replying((*call).removeToken)},
	{"GET /healthz", open, replying((*call).health)},
	{"GET /readyz", open, replying((*call).readiness)},
}

// Mount adds the routes to mux, together with a fallback handler for unknown routes.
func (s *Server) Mount(mux httpd.Mux) {
	for _, r := range routes {
		mux.Handle(r.pattern, s.guard(r))
	}
	mux.Handle("/", s.guard(route{handle: replying((*call).unknown)}))
}

func (s *Server) guard(route route) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		token := httpd.Bearer(r)
		if token == "" && route.access == byHeaderOrQuery {
			token = r.URL.Query().Get("token")
		}
		if route.access == open {
			route.handle(&call{Server: s}, w, r)
			return
		}
		user := s.Gate.ByToken(token)
		if user == nil {
			httpd.Fail(w, protocol.Errorf(protocol.Unauthorized, "the token is missing or wrong; send Authorization: Bearer and the OFFSTAGE_TOKEN that offstage env prints, or your own from offstage token add"))
			return
		}
		auth.Serve(user, r, func(r *http.Request) { route.handle(&call{Server: s, Broker: user}, w, r) })
	}
}

func replying(answer func(*call, http.ResponseWriter, *http.Request) (any, error)) func(*call, http.ResponseWriter, *http.Request) {
	return func(s *call, w http.ResponseWriter, r *http.Request) {
		body, err := answer(s, w, r)
		httpd.Reply(w, body, err)
	}
}

func (s *call) unknown(_ http.ResponseWriter, r *http.Request) (any, error) {
	return nil, protocol.Errorf(protocol.UnknownOp, "there is no route %.10s %.80q", r.Method, r.URL.Path)
}

// features lists the pipe protocol's features that the HTTP API also offers.
var features = []string{"browser", "browser-options", "clear", "dpi", "end", "env", "firefox", "frames", "link", "names", "on-demand", "ports", "priority", "stable-ports", "tokens", "watch", "wayland"}

func (s *call) hello(http.ResponseWriter, *http.Request) (any, error) {
	info := s.Broker.Info()
	return protocol.Hello{Protocol: info.Protocol, Version: info.Version, PID: info.PID, Features: features}, nil
}

func (s *call) status(w http.ResponseWriter, r *http.Request) {
	if reply, err := s.Broker.StatusReply(r.Context()); err != nil {
		httpd.Fail(w, err)
	} else {
		httpd.Send(w, http.StatusOK, reply)
	}
}

func (s *call) health(http.ResponseWriter, *http.Request) (any, error) { return nil, s.Gate.Ping() }

func (s *call) readiness(http.ResponseWriter, *http.Request) (any, error) {
	if !s.Gate.Ready() { // this route needs no token, so it does not reveal the cause
		return nil, protocol.Errorf(protocol.Unavailable, "the broker cannot reach its database, or write to it; its log and /v1/status say why")
	}
	return nil, nil
}

// Package api is the HTTP front door. Its routes are described in docs/openapi.yaml.
package api

import (
	"net/http"

	"github.com/offstage-dev/offstage/internal/broker"
	"github.com/offstage-dev/offstage/internal/server/cdp"
	"github.com/offstage-dev/offstage/internal/server/httpd"
	"github.com/offstage-dev/offstage/protocol"
)

// Server answers the API's requests.
type Server struct {
	Broker  *broker.Broker
	Gateway *cdp.Gateway
	Token   string
	Metrics http.Handler
}

// access is how a route's client shows its right.
type access int

const (
	byHeader        access = iota
	byHeaderOrQuery        // for WebSocket clients, few of which can set a header
	open
)

type route struct {
	pattern string
	access  access
	handle  func(*Server, http.ResponseWriter, *http.Request)
}

var routes = []route{
	{"POST /v1/leases", byHeader, replying((*Server).take)},
	{"DELETE /v1/leases", byHeader, replying((*Server).withdraw)},
	{"GET /v1/leases/{id}", byHeader, replying((*Server).inspect)},
	{"DELETE /v1/leases/{id}", byHeader, replying((*Server).release)},
	{"POST /v1/leases/{id}/renew", byHeader, replying((*Server).renew)},
	{"POST /v1/end", byHeader, replying((*Server).end)},
	{"GET /v1/hello", byHeader, replying((*Server).hello)},
	{"GET /v1/leases/{id}/screenshot", byHeader, (*Server).screenshot},
	{"POST /v1/ui", byHeader, replying((*Server).ui)},
	{"GET /metrics", byHeader, (*Server).metrics},
	{"GET /v1/cdp", byHeaderOrQuery, (*Server).socket},
	{"GET /v1/status", byHeader, replying((*Server).status)},
	{"GET /v1/events", byHeader, (*Server).events},
	{"GET /healthz", open, replying((*Server).health)},
	{"GET /readyz", open, replying((*Server).readiness)},
}

// Mount adds the routes to mux, and an answer for whatever has no route.
func (s *Server) Mount(mux *http.ServeMux) {
	for _, r := range routes {
		mux.Handle(r.pattern, s.guard(r))
	}
	mux.Handle("/", s.guard(route{handle: replying((*Server).unknown)}))
}

func (s *Server) guard(route route) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		token := httpd.Bearer(r)
		if token == "" && route.access == byHeaderOrQuery {
			token = r.URL.Query().Get("token")
		}
		if route.access != open && !httpd.SameSecret(token, s.Token) {
			httpd.Fail(w, protocol.Errorf(protocol.Unauthorized, "the token is missing or wrong; send Authorization: Bearer and the OFFSTAGE_TOKEN that offstage env prints"))
			return
		}
		route.handle(s, w, r)
	}
}

func replying(answer func(*Server, http.ResponseWriter, *http.Request) (any, error)) func(*Server, http.ResponseWriter, *http.Request) {
	return func(s *Server, w http.ResponseWriter, r *http.Request) {
		body, err := answer(s, w, r)
		httpd.Reply(w, body, err)
	}
}

func (s *Server) unknown(_ http.ResponseWriter, r *http.Request) (any, error) {
	return nil, protocol.Errorf(protocol.UnknownOp, "there is no route %.10s %.80q", r.Method, r.URL.Path)
}

// features are those of the pipe's that have a route.
var features = []string{"browser", "end", "env", "ports", "priority", "watch"}

func (s *Server) hello(http.ResponseWriter, *http.Request) (any, error) {
	info := s.Broker.Info()
	return protocol.Hello{Protocol: info.Protocol, Version: info.Version, PID: info.PID, Features: features}, nil
}

func (s *Server) status(_ http.ResponseWriter, r *http.Request) (any, error) {
	return s.Broker.Status(r.Context())
}

func (s *Server) health(http.ResponseWriter, *http.Request) (any, error) { return nil, s.Broker.Ping() }

func (s *Server) readiness(http.ResponseWriter, *http.Request) (any, error) {
	if !s.Broker.Ready() { // the cause is for those who have the token
		return nil, protocol.Errorf(protocol.Unavailable, "the broker cannot reach its database, or write to it; its log and /v1/status say why")
	}
	return nil, nil
}

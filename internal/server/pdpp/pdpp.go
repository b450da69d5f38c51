// Package pdpp serves the HTTP contract that PDPP's runtime uses in host mode. It is described in docs/pdpp.md.
package pdpp

import (
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"strings"

	"github.com/offstage-dev/offstage/internal/broker"
	"github.com/offstage-dev/offstage/internal/server/auth"
	"github.com/offstage-dev/offstage/internal/server/httpd"
	"github.com/offstage-dev/offstage/internal/server/wire"
	"github.com/offstage-dev/offstage/internal/util/text"
	"github.com/offstage-dev/offstage/protocol"
)

const prefix = "/browser-surface/"

// Server answers the contract's requests.
type Server struct {
	Gate  *auth.Gate
	Shows Presentations
}

// call is one request, once its token has been checked.
type call struct {
	*Server
	Broker *broker.Access // the broker as the request's user sees it
}

// routes maps a method and a collection to a handler, which is given the rest of the path.
var routes = map[string]func(s *call, w http.ResponseWriter, r *http.Request, rest string) (any, error){
	"POST leases":      func(s *call, w http.ResponseWriter, r *http.Request, _ string) (any, error) { return s.acquire(w, r) },
	"POST leases/":     bodiless((*call).reveal),
	"DELETE leases/":   bodiless((*call).releaseSurface),
	"DELETE runs/":     bodiless((*call).releaseRun),
	"DELETE profiles/": bodiless((*call).resetProfile),
}

func bodiless(handle func(*call, *http.Request, string) error) func(*call, http.ResponseWriter, *http.Request, string) (any, error) {
	return func(s *call, _ http.ResponseWriter, r *http.Request, rest string) (any, error) {
		return nil, handle(s, r, rest)
	}
}

// Routes lists the contract's routes, each as a method and the beginning of a path.
func Routes() (all []string) {
	for route := range routes {
		all = append(all, strings.Replace(route, " ", " "+prefix, 1))
	}
	return all
}

// refusal is an error in the contract's shape. Its clients show the code and the message to their user.
type refusal struct {
	status  int
	Code    string `json:"error"`
	Message string `json:"message,omitempty"`
}

func (r *refusal) Error() string { return r.Code + ": " + r.Message }

func refuse(status int, code, format string, args ...any) *refusal {
	return &refusal{status: status, Code: code, Message: fmt.Sprintf(format, args...)}
}

func badRequest(format string, args ...any) *refusal {
	return refuse(http.StatusBadRequest, "bad_request", format, args...)
}

var errNotFound = &refusal{status: http.StatusNotFound}

// Before returns a handler that serves the contract's routes, and passes other requests to next. It does not use a
// ServeMux, which would redirect a path that contains "..", although that is a valid run ID.
func (s *Server) Before(next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		path, ours := strings.CutPrefix(r.URL.EscapedPath(), prefix)
		if !ours {
			next.ServeHTTP(w, r)
			return
		}
		body, err := s.answer(w, r, path)
		reply(w, body, err)
	})
}

func reply(w http.ResponseWriter, body any, err error) {
	refused, ok := errors.AsType[*refusal](err)
	switch {
	case err == nil && body == nil:
		w.WriteHeader(http.StatusNoContent)
	case err == nil:
		httpd.Send(w, http.StatusOK, wire.Line(body))
	case !ok:
		reply(w, nil, refuse(http.StatusServiceUnavailable, "host_unavailable", "%s", wire.Refusal(err).Message))
	case refused == errNotFound:
		w.WriteHeader(refused.status)
	default:
		httpd.Send(w, refused.status, wire.Line(refused))
	}
}

func (s *Server) answer(w http.ResponseWriter, r *http.Request, path string) (body any, err error) {
	user := s.Gate.ByToken(httpd.Bearer(r))
	if user == nil {
		w.Header().Set("WWW-Authenticate", "Bearer")
		return nil, &refusal{status: http.StatusUnauthorized, Code: "unauthorized"}
	}
	if !httpd.IsLocal(r) {
		return nil, refuse(http.StatusForbidden, "loopback_only", "a cdp_url works only on the broker's machine, so ask from there, at the address that offstage env --pdpp prints")
	}
	_, rest, _ := strings.Cut(path, "/")
	if handle := routes[r.Method+" "+strings.TrimSuffix(path, rest)]; handle != nil {
		auth.Serve(user, r, func(r *http.Request) { body, err = handle(&call{Server: s, Broker: user}, w, r, rest) })
		return body, err
	}
	return nil, s.unknown()
}

func (s *Server) unknown() error {
	// The contract has no health route, so clients take a 404 to mean that the host is up. A broker that is shutting
	// down must therefore return an error instead.
	if err := s.Gate.Ping(); err != nil {
		return err
	}
	return errNotFound
}

// segment decodes one segment of a path.
func segment(name, escaped string) (string, error) {
	value, err := url.PathUnescape(escaped)
	if err != nil || value == "" || strings.Contains(value, "/") {
		return "", badRequest("%s must be one segment of the path", name)
	}
	return value, nil
}

var identifier = text.Pattern(`^[A-Za-z0-9_.-]{1,256}$`)

func checkIdentifier(name, value string) error {
	if !identifier().MatchString(value) {
		return badRequest("%s must be 1 to 256 of A-Z, a-z, 0-9, _, - and ., not %.40q", name, value)
	}
	return nil
}

// keyOf returns the key that identifies a run's lease.
func keyOf(run string) string { return "pdpp run " + run }

// profileOf returns the name of a connection's profile, or of the connector's legacy profile if connection is "". The
// prefix ensures that a migration or a reset never touches the user's own profiles.
func profileOf(connector, connection string) string {
	return strings.TrimSuffix("pdpp:"+connector+":"+connection, ":")
}

// messageOf returns an error's message without the broker's error code, which is not one of the contract's codes.
func messageOf(err error) string { return wire.Refusal(err).Message }

func codeOf(err error) protocol.Code { return wire.Refusal(err).Code }

// Package pdpp is the front door for PDPP's runtime in host mode. It is described in docs/pdpp.md.
package pdpp

import (
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"regexp"
	"strings"

	"github.com/offstage-dev/offstage/internal/broker"
	"github.com/offstage-dev/offstage/internal/server/httpd"
	"github.com/offstage-dev/offstage/internal/server/wire"
	"github.com/offstage-dev/offstage/protocol"
)

const prefix = "/browser-surface/"

// Server answers the contract's requests.
type Server struct {
	Broker *broker.Broker
	Token  string
	Shows  Presentations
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

// Before serves the contract's routes, and leaves the rest to next. A ServeMux
// could not hold them: it redirects a path that has "..", which is a valid run id.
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

func (s *Server) answer(w http.ResponseWriter, r *http.Request, path string) (any, error) {
	if !httpd.SameSecret(httpd.Bearer(r), s.Token) {
		w.Header().Set("WWW-Authenticate", "Bearer")
		return nil, &refusal{status: http.StatusUnauthorized, Code: "unauthorized"}
	}
	if !httpd.IsLocal(r) {
		return nil, refuse(http.StatusForbidden, "loopback_only", "a cdp_url works only on the broker's machine, so ask from there, at the address that offstage env --pdpp prints")
	}
	_, rest, _ := strings.Cut(path, "/")
	switch r.Method + " " + strings.TrimSuffix(path, rest) {
	case "POST leases":
		return s.acquire(w, r)
	case "DELETE leases/":
		return nil, s.releaseSurface(r, rest)
	case "DELETE runs/":
		return nil, s.releaseRun(r, rest)
	case "DELETE profiles/":
		return nil, s.resetProfile(r, rest)
	case "POST leases/":
		if id, ok := strings.CutSuffix(rest, "/reveal"); ok {
			return nil, s.reveal(r, id)
		}
	}
	// With no health route, a client can tell only by this that the host is there. One that is closing is not.
	if err := s.Broker.Ping(); err != nil {
		return nil, err
	}
	return nil, errNotFound
}

// segment decodes one segment of a path.
func segment(name, escaped string) (string, error) {
	value, err := url.PathUnescape(escaped)
	if err != nil || value == "" || strings.Contains(value, "/") {
		return "", badRequest("%s must be one segment of the path", name)
	}
	return value, nil
}

var identifier = regexp.MustCompile(`^[A-Za-z0-9_.-]{1,256}$`)

func checkIdentifier(name, value string) error {
	if !identifier.MatchString(value) {
		return badRequest("%s must be 1 to 256 of A-Z, a-z, 0-9, _, - and ., not %.40q", name, value)
	}
	return nil
}

// keyOf names a run's lease.
func keyOf(run string) string { return "pdpp run " + run }

// profileOf names a connection's profile, or with no connection, the connector's legacy one.
// The prefix keeps a migration or a reset away from the user's own profiles.
func profileOf(connector, connection string) string {
	return strings.TrimSuffix("pdpp:"+connector+":"+connection, ":")
}

// messageOf leaves out the code, which is not one of the contract's.
func messageOf(err error) string { return wire.Refusal(err).Message }

func codeOf(err error) protocol.Code { return wire.Refusal(err).Code }

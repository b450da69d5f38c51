// Package httpd holds what the broker's HTTP handlers share: the token, the limits and the reply format.
package httpd

import (
	"crypto/sha256"
	"crypto/subtle"
	"errors"
	"io"
	"log"
	"net"
	"net/http"
	"net/netip"
	"net/url"
	"strconv"
	"strings"
	"time"

	"golang.org/x/net/netutil"

	"github.com/offstage-dev/offstage/internal/server/wire"
	"github.com/offstage-dev/offstage/protocol"
)

const (
	// MaxConnections is how many clients one listener serves at once. More wait to be accepted.
	MaxConnections = 16384
	// ClientTimeout is how long a client may take to send a request, or to read a reply.
	ClientTimeout = 10 * time.Second
)

// Mux is the part of an [http.ServeMux] on which routes are mounted. A test uses another to learn of every route.
type Mux interface {
	Handle(pattern string, handler http.Handler)
}

// NewServer returns a server with the limits that apply to all of the broker's HTTP handlers.
func NewServer(handler http.Handler) *http.Server {
	return &http.Server{
		// ReadTimeout also covers a body that no handler reads, which the server skips before it replies.
		Handler: limitWrites(handler), ReadTimeout: ClientTimeout, IdleTimeout: 2 * time.Minute, MaxHeaderBytes: protocol.MaxRequest,
		ErrorLog: log.New(io.Discard, "", 0), // its lines could quote a secret
	}
}

// Limit returns a listener that has at most MaxConnections connections open at once.
func Limit(l net.Listener) net.Listener { return netutil.LimitListener(l, MaxConnections) }

var statuses = map[protocol.Code]int{
	protocol.BadRequest:    http.StatusBadRequest,
	protocol.Unauthorized:  http.StatusUnauthorized,
	protocol.NotYours:      http.StatusForbidden,
	protocol.NoLease:       http.StatusNotFound,
	protocol.UnknownOp:     http.StatusNotFound,
	protocol.RetainedLimit: http.StatusConflict,
	protocol.ProfileMode:   http.StatusConflict,
	protocol.TooLong:       http.StatusRequestEntityTooLarge,
	protocol.QueueFull:     http.StatusTooManyRequests,
	protocol.Unsupported:   http.StatusNotImplemented,
	protocol.StartFailed:   http.StatusBadGateway,
	protocol.Desktop:       http.StatusBadGateway,
}

// Reply writes a reply in the pipe protocol's format. The reply has the fields of body, or those of err if
// err is not nil.
func Reply(w http.ResponseWriter, body any, err error) {
	status := http.StatusOK
	if err != nil {
		if status = statuses[wire.Refusal(err).Code]; status == 0 {
			status = http.StatusServiceUnavailable
		}
	}
	if status == http.StatusUnauthorized {
		w.Header().Set("WWW-Authenticate", "Bearer")
	}
	Send(w, status, wire.Reply(nil, body, err))
}

// Fail writes an error reply.
func Fail(w http.ResponseWriter, err error) { Reply(w, nil, err) }

// Send writes a response whose body is already encoded as JSON.
func Send(w http.ResponseWriter, status int, text []byte) {
	w.Header().Set("Content-Type", "application/json")
	w.Header().Set("Cache-Control", "no-store")
	w.Header().Set("X-Content-Type-Options", "nosniff")
	w.WriteHeader(status)
	_, _ = w.Write(text)
}

// Body reads a request's body, enforcing the size limit and the timeout.
func Body(w http.ResponseWriter, r *http.Request) ([]byte, error) {
	control := http.NewResponseController(w)
	_ = control.SetReadDeadline(time.Now().Add(ClientTimeout))
	body, err := io.ReadAll(http.MaxBytesReader(w, r.Body, protocol.MaxRequest))
	if _, tooLong := errors.AsType[*http.MaxBytesError](err); tooLong {
		return nil, protocol.Errorf(protocol.TooLong, "a request has at most %d bytes", protocol.MaxRequest)
	} else if err != nil {
		return nil, protocol.Errorf(protocol.BadRequest, "the request's body cannot be read: %v", err)
	}
	_ = control.SetReadDeadline(time.Time{}) // otherwise a long wait would look like a disconnected client
	return body, nil
}

// SameSecret reports whether a and b are equal, comparing them in constant time.
func SameSecret(a, b string) bool {
	x, y := sha256.Sum256([]byte(a)), sha256.Sum256([]byte(b))
	return subtle.ConstantTimeCompare(x[:], y[:]) == 1
}

// Bearer returns the token in a request's Authorization header, or "".
func Bearer(r *http.Request) string {
	if scheme, token, _ := strings.Cut(r.Header.Get("Authorization"), " "); strings.EqualFold(scheme, "Bearer") {
		return strings.TrimSpace(token)
	}
	return ""
}

// WantsSocket reports whether a request is for a WebSocket.
func WantsSocket(r *http.Request) bool {
	return strings.EqualFold(r.Header.Get("Upgrade"), "websocket")
}

// IsLiteralHost reports whether a Host header is an IP address or localhost, neither of which is open to DNS
// rebinding.
func IsLiteralHost(header string) bool {
	host := (&url.URL{Host: header}).Hostname()
	_, err := netip.ParseAddr(host)
	return err == nil || strings.EqualFold(host, "localhost")
}

// Base returns the URL at which a request's client reaches the broker.
func Base(r *http.Request) *url.URL {
	if public, ok := r.Context().Value(publicKey{}).(url.URL); ok {
		return &public
	}
	if r.TLS != nil {
		return &url.URL{Scheme: "https", Host: r.Host}
	}
	return &url.URL{Scheme: "http", Host: r.Host}
}

// IsPublic reports whether Base is the public URL.
func IsPublic(r *http.Request) bool { return r.Context().Value(publicKey{}) != nil }

// IsLocal reports whether a request came directly from this machine, rather than from another machine or
// through a tunnel.
func IsLocal(r *http.Request) bool {
	peer, err := netip.ParseAddrPort(r.RemoteAddr)
	own, ok := r.Context().Value(http.LocalAddrContextKey).(*net.TCPAddr)
	_, asked, _ := net.SplitHostPort(r.Host)
	return err == nil && ok && peer.Addr().IsLoopback() && IsLiteralHost(r.Host) && asked == strconv.Itoa(own.Port)
}

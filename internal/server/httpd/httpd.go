// Package httpd is what the broker's HTTP front doors share: the token, the limits and the shape of a reply.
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
	// Patience is how long a client may take over sending a request, or reading a reply.
	Patience = 10 * time.Second
)

// NewServer returns a server with the limits that every front door has.
func NewServer(handler http.Handler) *http.Server {
	return &http.Server{
		Handler: handler, ReadHeaderTimeout: Patience, IdleTimeout: 2 * time.Minute, MaxHeaderBytes: protocol.MaxRequest,
		ErrorLog: log.New(io.Discard, "", 0), // its lines could quote a secret
	}
}

// Limit bounds a listener's connections.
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

// Reply answers in the pipe's shape: with the members of body, or with err.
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

// Fail is Reply for an error.
func Fail(w http.ResponseWriter, err error) { Reply(w, nil, err) }

// Send answers with JSON text.
func Send(w http.ResponseWriter, status int, text []byte) {
	w.Header().Set("Content-Type", "application/json")
	w.Header().Set("Cache-Control", "no-store")
	w.Header().Set("X-Content-Type-Options", "nosniff")
	_ = http.NewResponseController(w).SetWriteDeadline(time.Now().Add(Patience))
	w.WriteHeader(status)
	_, _ = w.Write(text)
}

// Body reads a request's body, within the limits of size and time.
func Body(w http.ResponseWriter, r *http.Request) ([]byte, error) {
	control := http.NewResponseController(w)
	_ = control.SetReadDeadline(time.Now().Add(Patience))
	body, err := io.ReadAll(http.MaxBytesReader(w, r.Body, protocol.MaxRequest))
	if _, tooLong := errors.AsType[*http.MaxBytesError](err); tooLong {
		return nil, protocol.Errorf(protocol.TooLong, "a request has at most %d bytes", protocol.MaxRequest)
	} else if err != nil {
		return nil, protocol.Errorf(protocol.BadRequest, "the request's body cannot be read: %v", err)
	}
	_ = control.SetReadDeadline(time.Time{}) // or a long wait would be taken for the client's going
	return body, nil
}

// SameSecret compares in constant time.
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

// WantsSocket says whether a request is for a WebSocket.
func WantsSocket(r *http.Request) bool {
	return strings.EqualFold(r.Header.Get("Upgrade"), "websocket")
}

// IsLiteralHost says whether a Host header is an address or localhost, neither of which DNS can rebind.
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

// IsPublic says whether Base is the public URL.
func IsPublic(r *http.Request) bool { return r.Context().Value(publicKey{}) != nil }

// IsLocal says whether a request came straight from this machine, and not from afar or through a tunnel.
func IsLocal(r *http.Request) bool {
	peer, err := netip.ParseAddrPort(r.RemoteAddr)
	own, ok := r.Context().Value(http.LocalAddrContextKey).(*net.TCPAddr)
	_, asked, _ := net.SplitHostPort(r.Host)
	return err == nil && ok && peer.Addr().IsLoopback() && IsLiteralHost(r.Host) && asked == strconv.Itoa(own.Port)
}

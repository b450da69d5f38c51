// Package standby lets several brokers share one database. The broker that holds the database's lock is the active
// one. Each of the others is a standby, which forwards its clients' requests to the active broker until it gets the
// lock itself.
//
// A standby judges no request. It passes on the caller's own credentials, and the active broker treats the caller
// as being on another machine.
package standby

import (
	"bytes"
	"context"
	"crypto/tls"
	"encoding/json"
	"errors"
	"io"
	"net"
	"net/http"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/offstage-dev/offstage/internal/server/httpd"
	"github.com/offstage-dev/offstage/protocol"
)

// header marks a request that a standby made. Its value is a kind, followed by that kind's arguments.
const header = "Offstage-Standby"

const (
	kindChallenge = "challenge" // NONCE: the response's header has the proof
	kindRequest   = "request"   // KEY SCHEME ADDRESS: an HTTP client's request, and how that client connected
	kindOp        = "op"        // KEY: the body is a request from the standby's pipe
)

// readinessTimeout is how long /readyz waits for an active broker.
const readinessTimeout = 3 * time.Second

// Router is the handler of a broker that shares its database. It begins as a standby's.
type Router struct {
	self  Peer
	token string
	logf  func(format string, args ...any)

	mu      sync.Mutex
	current *route
	problem error // why the database cannot be reached
}

// route says where requests go. If neither local nor active is set, they wait for the next route.
type route struct {
	local        *Local
	active       *dialer
	announcement string
	// silent means that the lock's holder has announced no address, as version 0.1 does not.
	silent      bool
	unreachable atomic.Bool // the log says that active cannot be reached

	ctx context.Context // cancelled when the route is replaced
	end context.CancelFunc
}

// Local is this process's broker, once it is the active one.
type Local struct {
	Handler http.Handler
	// DialPipe connects to the broker's own pipe.
	DialPipe func(context.Context) (net.Conn, error)
	// Stopping is closed when the broker begins to exit. Standbys then keep their requests for its successor.
	Stopping <-chan struct{}
}

// NewRouter returns a router for the broker that self describes, and whose token is given.
func NewRouter(self Peer, token string, logf func(string, ...any)) *Router {
	r := &Router{self: self, token: token, logf: logf}
	r.replace(&route{})
	return r
}

// replace ends the requests that are being forwarded, and wakes those that wait. The caller must hold r.mu.
func (r *Router) replace(next *route) {
	next.ctx, next.end = context.WithCancel(context.Background())
	if r.current != nil {
		r.current.end()
	}
	r.current = next
}

func (r *Router) state() (*route, error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.current, r.problem
}

// Follow sends requests to the broker that made an announcement. If problem is not nil, the database cannot be
// reached, and requests go where they went before.
func (r *Router) Follow(announcement string, problem error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if problem != nil && r.problem == nil {
		r.logf("the standby cannot use its database, and keeps trying: %v", problem)
	} else if problem == nil && r.problem != nil {
		r.logf("the standby can use its database again")
	}
	if r.problem = problem; problem != nil {
		return
	}
	if announcement == r.current.announcement && (r.current.active != nil || r.current.silent) {
		return
	}
	next := &route{announcement: announcement, active: &dialer{}}
	if json.Unmarshal([]byte(announcement), &next.active.Peer) != nil || len(next.active.Addresses) == 0 {
		next.active, next.silent = nil, true
		r.logf("standing by for a broker that has announced no address, so requests wait")
	} else {
		r.logf("standing by for the broker with %s, and forwarding requests to it", next.active.Peer)
	}
	r.replace(next)
}

// Hold makes requests wait. Call it when this broker has taken the lock.
func (r *Router) Hold() { r.Activate(nil) }

// Activate sends requests, including those that wait, to this process's own broker.
func (r *Router) Activate(local *Local) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.problem = nil
	r.replace(&route{local: local})
}

func (r *Router) ServeHTTP(w http.ResponseWriter, request *http.Request) {
	current, problem := r.state()
	probe := request.Method == http.MethodGet || request.Method == http.MethodHead
	switch {
	case len(request.Header.Values(header)) > 0:
		r.serveStandby(w, request, current.local)
	case current.local != nil:
		current.local.Handler.ServeHTTP(w, request)
	case probe && request.URL.Path == "/healthz":
		httpd.Reply(w, nil, nil)
	case probe && request.URL.Path == "/readyz":
		switch {
		case problem != nil:
			httpd.Fail(w, protocol.Errorf(protocol.Unavailable, "this standby cannot use its database; its log says why"))
		case current.silent: // a rolling update waits for this answer before it ends the broker of version 0.1
			httpd.Reply(w, nil, nil)
		default:
			ctx, cancel := context.WithTimeout(request.Context(), readinessTimeout)
			defer cancel()
			r.pass(w, request.WithContext(ctx))
		}
	default:
		r.pass(w, request)
	}
}

// pass has a request answered by whichever broker is active, or soon becomes so.
func (r *Router) pass(w http.ResponseWriter, request *http.Request) {
	body, err := httpd.Body(w, request) // keep the body, because the request may be sent more than once
	if err != nil {
		httpd.Fail(w, err)
		return
	}
	local, err := r.deliver(request.Context(), func(ctx context.Context, conn net.Conn, active Peer) error {
		return forward(w, request.WithContext(ctx), body, conn, active)
	})
	switch {
	case local != nil:
		request.Body = io.NopCloser(bytes.NewReader(body))
		local.Handler.ServeHTTP(w, request)
	case errors.As(err, new(*protocol.Error)):
		httpd.Fail(w, err)
	case err != nil: // the caller may have no token, so do not reveal the brokers' addresses
		httpd.Fail(w, protocol.Errorf(protocol.Unavailable, "this broker is a standby, and cannot reach an active one; its log says why"))
	}
}

// serveStandby answers a request that another broker made. It never forwards one, so requests cannot go in a loop.
func (r *Router) serveStandby(w http.ResponseWriter, request *http.Request, local *Local) {
	words := strings.Fields(request.Header.Get(header))
	is := func(kind string, count int) bool { return len(words) == count && words[0] == kind }
	switch {
	case local == nil || isClosed(local.Stopping):
		refuse(w)
	case is(kindChallenge, 2):
		at, _ := request.Context().Value(http.LocalAddrContextKey).(net.Addr)
		w.Header().Set(header, r.self.proof(words[1], at, request.TLS))
		w.WriteHeader(http.StatusNoContent)
	case is(kindRequest, 4) && httpd.SameSecret(words[1], r.self.Key):
		// The connection is the standby's, so hide all that is known about it. Otherwise the caller would be trusted as
		// being on this machine, or as the user who runs the standby.
		ctx, cancel := context.WithCancel(context.Background())
		defer cancel()
		defer context.AfterFunc(request.Context(), cancel)()
		request = request.Clone(ctx)
		request.Header.Del(header)
		if request.RemoteAddr, request.TLS = words[3]+" through a standby", nil; words[2] == "https" {
			request.TLS = &tls.ConnectionState{HandshakeComplete: true}
		}
		local.Handler.ServeHTTP(w, request)
	case is(kindOp, 2) && httpd.SameSecret(words[1], r.self.Key):
		r.serveOp(w, request, local)
	default:
		refuse(w)
	}
}

// refuse tells a standby that its request has not been carried out.
func refuse(w http.ResponseWriter) {
	http.Error(w, "this is not the active broker that the "+header+" header names", http.StatusMisdirectedRequest)
}

func isClosed(c <-chan struct{}) bool {
	select {
	case <-c:
		return true
	default:
		return false
	}
}

package standby

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"log"
	"net"
	"net/http"
	"net/http/httputil"
	"strings"
	"time"

	"github.com/offstage-dev/offstage/protocol"
)

const (
	// holdTimeout is how long a request waits for an active broker. PostgreSQL takes 10 s to release the lock of one
	// that has gone silent.
	holdTimeout = 15 * time.Second
	// redialPause is the time between attempts to reach the active broker.
	redialPause = 100 * time.Millisecond
)

var (
	// errTryAgain means that a request got no answer, and can safely be sent again.
	errTryAgain = errors.New("it did not take the request")
	errNoActive = errors.New("no broker has announced its address")
	errBrokeOff = protocol.Errorf(protocol.Unavailable, "the active broker went away before it answered, and may have carried out the request; send it again")
)

// deliver calls send with a connection to the active broker, until send returns something other than errTryAgain.
// The context given to send ends when another broker becomes active. If this process becomes the active broker
// first, deliver returns that broker instead.
func (r *Router) deliver(ctx context.Context, send func(context.Context, net.Conn, Peer) error) (*Local, error) {
	var deadline time.Time
	for {
		current, _ := r.state()
		if current.local != nil {
			return current.local, nil
		}
		err := errNoActive
		if current.active != nil {
			var again bool
			if again, err = r.attempt(ctx, current, send); !again {
				return nil, err
			}
		}
		if deadline.IsZero() {
			deadline = time.Now().Add(holdTimeout)
		} else if time.Now().After(deadline) {
			return nil, err
		}
		select {
		case <-current.ctx.Done():
		case <-time.After(redialPause):
		case <-ctx.Done():
			return nil, err
		}
	}
}

func (r *Router) attempt(ctx context.Context, current *route, send func(context.Context, net.Conn, Peer) error) (again bool, _ error) {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	defer context.AfterFunc(current.ctx, cancel)()
	conn, err := current.active.dial(ctx)
	if err != nil {
		if !errors.Is(err, context.Canceled) && !current.unreachable.Swap(true) {
			r.logf("the standby cannot reach the active broker; if that broker runs, check its --http and --advertise: %s", strings.ReplaceAll(err.Error(), "\n", "; "))
		}
		return true, err
	}
	defer conn.Close()
	current.unreachable.Store(false)
	err = send(ctx, conn, current.active.Peer)
	return errors.Is(err, errTryAgain), err
}

// forward sends a request over conn, and relays the response, which may be a stream or a WebSocket. If it returns an
// error, it has written nothing to w.
func forward(w http.ResponseWriter, request *http.Request, body []byte, conn net.Conn, active Peer) (failure error) {
	scheme := "http"
	if request.TLS != nil {
		scheme = "https"
	}
	answered := false
	proxy := httputil.ReverseProxy{
		Transport: over(conn), ErrorLog: log.New(io.Discard, "", 0), // its lines could quote a secret
		Rewrite: func(r *httputil.ProxyRequest) {
			// The Host header stays the caller's, so that links lead back to the address that the caller used. The query
			// is restored because the proxy drops a malformed parameter, which the broker would refuse.
			r.Out.URL.Scheme, r.Out.URL.Host, r.Out.URL.RawQuery = "http", "active", r.In.URL.RawQuery
			r.Out.Body, r.Out.ContentLength, r.Out.TransferEncoding = http.NoBody, int64(len(body)), nil
			if len(body) > 0 {
				r.Out.Body = io.NopCloser(bytes.NewReader(body))
			}
			r.Out.Header.Del("Expect")
			r.Out.Header.Set(header, fmt.Sprintf("%s %s %s %s", kindRequest, active.Key, scheme, r.In.RemoteAddr))
		},
		ModifyResponse: func(response *http.Response) error {
			if answered = response.StatusCode != http.StatusMisdirectedRequest; !answered {
				return errTryAgain
			}
			return nil
		},
		ErrorHandler: func(_ http.ResponseWriter, _ *http.Request, err error) {
			switch {
			case answered:
			case errors.Is(err, errTryAgain), request.Method == http.MethodGet, request.Method == http.MethodHead:
				failure = fmt.Errorf("%w: %w", errTryAgain, err)
			default:
				failure = errBrokeOff
			}
		},
	}
	proxy.ServeHTTP(w, request)
	return failure
}

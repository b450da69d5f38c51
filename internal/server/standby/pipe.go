package standby

import (
	"bufio"
	"bytes"
	"context"
	"errors"
	"io"
	"net"
	"net/http"
	"slices"
	"sync"
	"time"

	"github.com/offstage-dev/offstage/internal/server/httpd"
	"github.com/offstage-dev/offstage/internal/server/wire"
	"github.com/offstage-dev/offstage/internal/system/ipc"
	"github.com/offstage-dev/offstage/protocol"
)

// forwardedOps are the pipe's ops that mean the same on any machine. The others involve the client's connection,
// processes or files.
var forwardedOps = []string{"end", "frame", "keep-pages", "link", "lookup", "output", "profile-rm", "profiles", "screenshot", "status", "token-add", "token-rm", "tokens", "ui", "watch"}

// Pipe serves a standby's pipe, so that an operator's commands work beside any of the brokers.
type Pipe struct {
	Router *Router
	Hello  protocol.Hello
	HTTP   protocol.HTTP
	// StopListening is called for the stop and restart ops, and Exit once the op has been answered.
	StopListening func(restart bool)
	Exit          func()
}

// Serve serves one client until it disconnects, ctx ends, or it needs the broker that this standby has become.
func (p *Pipe) Serve(ctx context.Context, conn net.Conn) {
	ctx, hangUp := context.WithCancel(ctx)
	defer hangUp()
	context.AfterFunc(ctx, func() { _ = conn.Close() })
	var writing sync.Mutex
	write := func(line []byte) {
		writing.Lock()
		defer writing.Unlock()
		_ = conn.SetWriteDeadline(time.Now().Add(httpd.ClientTimeout))
		if _, err := conn.Write(line); err != nil {
			hangUp()
		}
	}
	pid, err := ipc.PeerPID(conn)
	if err != nil {
		write(wire.Reply(nil, nil, protocol.Errorf(protocol.Unauthorized, "this broker serves one user: %v", err)))
		return
	}
	watching := false
	lines := bufio.NewScanner(conn)
	for lines.Buffer(nil, protocol.MaxRequest+1); lines.Scan(); {
		line := bytes.Clone(lines.Bytes())
		if len(bytes.TrimSpace(line)) == 0 {
			continue
		}
		m, err := wire.Parse(line)
		reply := func(body any, err error) { write(wire.Reply(m["id"], body, err)) }
		current, _ := p.Router.state()
		switch op := m.Text("op"); {
		case err != nil, op == "ping":
			reply(nil, err)
		case op == "hello":
			hello := p.Hello
			hello.Client = pid
			reply(hello, nil)
		case op == "http":
			reply(p.HTTP, nil)
		case current.local != nil:
			return // as after a restart, the client connects again
		case op == "stop", op == "restart":
			p.StopListening(op == "restart")
			reply(nil, nil)
			p.Exit()
		case op == "watch" && watching:
			reply(nil, protocol.Errorf(protocol.BadRequest, "this connection already watches"))
		case op == "watch":
			watching = true
			go func() { _ = p.Router.forwardOp(ctx, line, write); hangUp() }()
		case slices.Contains(forwardedOps, op):
			if err := p.Router.forwardOp(ctx, line, write); errors.Is(err, errPromoted) {
				return
			} else if err != nil {
				reply(nil, err)
			}
		default:
			reply(nil, protocol.Errorf(protocol.Unsupported, "this broker is a standby, which lends nothing over its pipe; use --url %s", p.HTTP.URL))
		}
	}
}

var errPromoted = errors.New("this broker has become the active one")

// forwardOp has the active broker carry out a request, and calls write with each line of the answer. It presents the
// standby's token, which any client of the pipe can read.
func (r *Router) forwardOp(ctx context.Context, line []byte, write func([]byte)) error {
	local, err := r.deliver(ctx, func(ctx context.Context, conn net.Conn, active Peer) error {
		request, err := http.NewRequestWithContext(ctx, http.MethodPost, "http://active/", bytes.NewReader(line))
		if err != nil {
			return err
		}
		request.Header.Set(header, kindOp+" "+active.Key)
		request.Header.Set("Authorization", "Bearer "+r.token)
		response, err := over(conn).RoundTrip(request)
		if err != nil {
			return errBrokeOff
		}
		defer response.Body.Close()
		switch response.StatusCode {
		case http.StatusOK:
		case http.StatusUnauthorized:
			return protocol.Errorf(protocol.Unauthorized, "this standby's token is not the active broker's; give both the same --token-file")
		case http.StatusMisdirectedRequest:
			return errTryAgain
		default:
			return protocol.Errorf(protocol.Unsupported, "the active broker does not take that request from a standby; send it to the broker with %s", active)
		}
		failure := error(errBrokeOff)
		for lines := bufio.NewReader(response.Body); ; failure = nil {
			reply, err := lines.ReadBytes('\n')
			if err != nil {
				return failure
			}
			write(reply)
		}
	})
	switch {
	case local != nil:
		return errPromoted
	case err != nil && !errors.As(err, new(*protocol.Error)):
		return protocol.Errorf(protocol.Unavailable, "this broker is a standby, and cannot reach an active one: %v", err)
	}
	return err
}

// serveOp is the active broker's side of forwardOp.
func (r *Router) serveOp(w http.ResponseWriter, request *http.Request, local *Local) {
	if !httpd.SameSecret(httpd.Bearer(request), r.token) {
		w.WriteHeader(http.StatusUnauthorized)
		return
	}
	line, _ := httpd.Body(w, request)
	m, _ := wire.Parse(line)
	if !slices.Contains(forwardedOps, m.Text("op")) {
		w.WriteHeader(http.StatusForbidden)
		return
	}
	pipe, err := local.DialPipe(request.Context())
	if err != nil {
		refuse(w)
		return
	}
	defer pipe.Close()
	defer context.AfterFunc(request.Context(), func() { _ = pipe.Close() })()
	_, err = pipe.Write(wire.Line(m)) // encoded again, so that it is one line
	for lines := bufio.NewReader(pipe); err == nil; {
		if line, err = lines.ReadBytes('\n'); err == nil {
			_, _ = w.Write(line)
			err = http.NewResponseController(w).Flush()
		}
		if m.Text("op") != "watch" {
			err = io.EOF
		}
	}
}

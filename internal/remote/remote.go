// Package remote is a local proxy for a broker on another machine. It speaks protocol 1 to one client on
// standard input and output, and HTTP to the broker.
//
// Because the proxy is a separate process, the command line needs no HTTP code, and a lease is renewed for as
// long as its held processes run, even if the client dies.
package remote

import (
	"bufio"
	"context"
	"encoding/json"
	"fmt"
	"math"
	"net/http"
	"os"
	"os/signal"
	"sync"
	"syscall"
	"time"

	"github.com/offstage-dev/offstage/internal/lease"
	"github.com/offstage-dev/offstage/internal/server/wire"
	"github.com/offstage-dev/offstage/internal/shim"
	"github.com/offstage-dev/offstage/protocol"
)

// requestTimeout limits every request except one that waits for a lease.
const requestTimeout = 30 * time.Second

// Roles has this package's only shim role. Its argument is the broker's URL, and it reads the token from
// OFFSTAGE_TOKEN.
var Roles = shim.Roles{shim.RemoteRole: func(args []string) int {
	if len(args) != 1 {
		return 2
	}
	signal.Ignore(syscall.SIGPIPE) // the leases still need renewing and releasing if the client is killed
	serve(site{url: args[0], token: os.Getenv("OFFSTAGE_TOKEN")})
	return 0
}}

// proxy acts as the broker for one client.
type proxy struct {
	site
	connected context.Context // ends when the client has gone
	work      sync.WaitGroup

	mu       sync.Mutex // guards the fields below, and standard output
	loans    map[int64]*loan
	waits    map[string]context.CancelFunc // by request id
	watchOwn bool
}

var ops = map[string]func(*proxy, context.Context, wire.Fields) (any, error){
	"cancel":     (*proxy).cancel,
	"end":        (*proxy).end,
	"expiry":     (*proxy).expiry,
	"frame":      (*proxy).follow,
	"output":     (*proxy).follow,
	"hello":      (*proxy).hello,
	"hold":       (*proxy).hold,
	"keep-pages": (*proxy).aboutLease,
	"lease":      (*proxy).lease,
	"link":       (*proxy).aboutLease,
	"ping":       (*proxy).ping,
	"release":    (*proxy).release,
	"screenshot": (*proxy).screenshot,
	"status":     (*proxy).status,
	"token-add":  (*proxy).addToken,
	"token-rm":   (*proxy).removeToken,
	"tokens":     (*proxy).tokens,
	"ui":         (*proxy).ui,
	"watch":      (*proxy).watch,
}

func serve(s site) {
	p := &proxy{site: s, loans: map[int64]*loan{}, waits: map[string]context.CancelFunc{}}
	var gone context.CancelFunc
	p.connected, gone = context.WithCancel(context.Background())
	lines := bufio.NewScanner(os.Stdin)
	for lines.Buffer(nil, protocol.MaxRequest+1); lines.Scan(); {
		if m, err := wire.Parse(lines.Bytes()); err == nil {
			p.handle(m)
		}
	}
	gone()
	p.work.Wait()
}

func (p *proxy) handle(m wire.Fields) {
	name, id := m.Text("op"), m["id"]
	if ops[name] == nil {
		p.write(wire.Reply(id, nil, protocol.Errorf(protocol.Unsupported, "%.40s works only on the broker's own machine", name)))
		return
	}
	limit := requestTimeout
	if name == "lease" {
		limit = math.MaxInt64 // the broker has its own deadlines
	}
	ctx, cancel := context.WithTimeout(p.connected, limit)
	p.mu.Lock()
	defer p.mu.Unlock()
	p.waits[string(id)] = cancel
	p.work.Go(func() {
		body, err := ops[name](p, ctx, m)
		p.write(wire.Reply(id, body, err))
		p.mu.Lock()
		defer p.mu.Unlock()
		delete(p.waits, string(id))
		cancel()
	})
}

func (p *proxy) write(line []byte) {
	p.mu.Lock()
	defer p.mu.Unlock()
	_, _ = os.Stdout.Write(line)
}

// notify sends the client an event about one of its own leases, if it has asked to watch them.
func (p *proxy) notify(event protocol.Event) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.watchOwn {
		_, _ = os.Stdout.Write(wire.Line(event))
	}
}

func (p *proxy) cancel(_ context.Context, m wire.Fields) (any, error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if cancel := p.waits[string(m["request"])]; cancel != nil {
		cancel()
	}
	return nil, nil
}

func (p *proxy) hello(ctx context.Context, _ wire.Fields) (any, error) {
	hello, err := call[protocol.Hello](ctx, p.site, http.MethodGet, "/v1/hello", nil)
	hello.Features = append(hello.Features, "heartbeat") // a ping is answered here even during a slow op
	return hello, err
}

// ping calls the broker's health check, so it is slow only if the broker is. While a broker is being replaced,
// the call fails at once, and the client treats that reply as a sign of life.
func (p *proxy) ping(ctx context.Context, _ wire.Fields) (any, error) {
	return p.forward(ctx, http.MethodGet, "/healthz", nil)
}

// forward sends a request to the broker and returns the fields of its reply, including any that a later version added.
func (p *proxy) forward(ctx context.Context, method, path string, body any) (any, error) {
	fields, err := call[map[string]json.RawMessage](ctx, p.site, method, path, body)
	if delete(fields, "ok"); len(fields) == 0 {
		return nil, err
	}
	return fields, err
}

func (p *proxy) status(ctx context.Context, _ wire.Fields) (any, error) {
	return p.forward(ctx, http.MethodGet, "/v1/status", nil)
}

func (p *proxy) ui(ctx context.Context, m wire.Fields) (any, error) {
	return p.forward(ctx, http.MethodPost, "/v1/ui", map[string]bool{"once": m.True("once")})
}

// aboutLease forwards an op to the lease's route of the same name.
func (p *proxy) aboutLease(ctx context.Context, m wire.Fields) (any, error) {
	id, err := m.Number("lease", math.MaxInt64)
	if err != nil {
		return nil, err
	}
	return p.forward(ctx, http.MethodPost, fmt.Sprintf("/v1/leases/%d/%s", id, m.Text("op")), m)
}

func (p *proxy) end(ctx context.Context, m wire.Fields) (any, error) {
	return p.forward(ctx, http.MethodPost, "/v1/end", m)
}

func (p *proxy) tokens(ctx context.Context, _ wire.Fields) (any, error) {
	return p.forward(ctx, http.MethodGet, "/v1/tokens", nil)
}

func (p *proxy) addToken(ctx context.Context, m wire.Fields) (any, error) {
	return p.forward(ctx, http.MethodPost, "/v1/tokens", m)
}

func (p *proxy) removeToken(ctx context.Context, m wire.Fields) (any, error) {
	if err := lease.CheckUserName(m.Text("name")); err != nil { // a name such as ".." would lead to another route
		return nil, err
	}
	return p.forward(ctx, http.MethodDelete, "/v1/tokens/"+m.Text("name"), nil)
}

func (p *proxy) screenshot(ctx context.Context, m wire.Fields) (any, error) {
	id, err := m.Number("lease", math.MaxInt64)
	if err != nil {
		return nil, err
	}
	png, err := p.fetch(ctx, http.MethodGet, fmt.Sprintf("/v1/leases/%d/screenshot?desktop=%t", id, m.True("desktop")), nil)
	return map[string][]byte{"png": png}, err
}

func (p *proxy) watch(_ context.Context, m wire.Fields) (any, error) {
	if m.True("own") {
		p.mu.Lock()
		defer p.mu.Unlock()
		p.watchOwn = true
		return nil, nil
	}
	follow, err := p.subscribe(p.connected, nil)
	if err == nil {
		p.work.Go(func() {
			follow(func(event protocol.Event) { p.write(wire.Line(event)) })
			_ = os.Stdout.Close() // otherwise the client would not know that it is missing events
		})
	}
	return nil, err
}

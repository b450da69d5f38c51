// Package remote stands in, on this machine, for a broker on another. It speaks
// protocol 1 to one client on its standard files, and HTTP to the broker.
//
// So the command line needs no HTTP of its own, and a lease is renewed for as
// long as its held processes run, whatever becomes of the client.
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

	"github.com/offstage-dev/offstage/internal/server/wire"
	"github.com/offstage-dev/offstage/internal/shim"
	"github.com/offstage-dev/offstage/protocol"
)

// patience bounds a request that does not wait for a lease.
const patience = 30 * time.Second

// Roles is the one shim, which takes the broker's URL, and finds its token in OFFSTAGE_TOKEN.
var Roles = shim.Roles{shim.RemoteRole: func(args []string) int {
	if len(args) != 1 {
		return 2
	}
	signal.Ignore(syscall.SIGPIPE) // a client that was killed leaves us work
	serve(site{url: args[0], token: os.Getenv("OFFSTAGE_TOKEN")})
	return 0
}}

// proxy is the broker, as one client sees it.
type proxy struct {
	site
	present context.Context // ends when the client has gone
	work    sync.WaitGroup

	mu       sync.Mutex // guards what follows, and standard output
	loans    map[int64]*loan
	waits    map[string]context.CancelFunc // by request id
	watchOwn bool
}

var ops = map[string]func(*proxy, context.Context, wire.Members) (any, error){
	"cancel":     (*proxy).cancel,
	"end":        (*proxy).end,
	"hello":      (*proxy).hello,
	"hold":       (*proxy).hold,
	"lease":      (*proxy).lease,
	"release":    (*proxy).release,
	"screenshot": (*proxy).screenshot,
	"status":     (*proxy).status,
	"ui":         (*proxy).ui,
	"watch":      (*proxy).watch,
}

func serve(s site) {
	p := &proxy{site: s, loans: map[int64]*loan{}, waits: map[string]context.CancelFunc{}}
	var gone context.CancelFunc
	p.present, gone = context.WithCancel(context.Background())
	lines := bufio.NewScanner(os.Stdin)
	for lines.Buffer(nil, protocol.MaxRequest+1); lines.Scan(); {
		if m, err := wire.Parse(lines.Bytes()); err == nil {
			p.handle(m)
		}
	}
	gone()
	p.work.Wait()
}

func (p *proxy) handle(m wire.Members) {
	name, id := m.Text("op"), m["id"]
	if ops[name] == nil {
		p.write(wire.Reply(id, nil, protocol.Errorf(protocol.Unsupported, "%.40s works only on the broker's own machine", name)))
		return
	}
	limit := patience
	if name == "lease" {
		limit = math.MaxInt64 // the broker has its own deadlines
	}
	ctx, cancel := context.WithTimeout(p.present, limit)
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

// tell passes on an event about the client's own lease, if it watches those.
func (p *proxy) tell(event protocol.Event) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.watchOwn {
		_, _ = os.Stdout.Write(wire.Line(event))
	}
}

func (p *proxy) cancel(_ context.Context, m wire.Members) (any, error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if cancel := p.waits[string(m["request"])]; cancel != nil {
		cancel()
	}
	return nil, nil
}

func (p *proxy) hello(ctx context.Context, _ wire.Members) (any, error) {
	return call[protocol.Hello](ctx, p.site, http.MethodGet, "/v1/hello", nil)
}

// forward answers with all of the broker's members, those of a later version too.
func (p *proxy) forward(ctx context.Context, method, path string, body any) (any, error) {
	members, err := call[map[string]json.RawMessage](ctx, p.site, method, path, body)
	if delete(members, "ok"); len(members) == 0 {
		return nil, err
	}
	return members, err
}

func (p *proxy) status(ctx context.Context, _ wire.Members) (any, error) {
	return p.forward(ctx, http.MethodGet, "/v1/status", nil)
}

func (p *proxy) ui(ctx context.Context, m wire.Members) (any, error) {
	return p.forward(ctx, http.MethodPost, "/v1/ui", map[string]bool{"once": m.True("once")})
}

func (p *proxy) end(ctx context.Context, m wire.Members) (any, error) {
	return p.forward(ctx, http.MethodPost, "/v1/end", m)
}

func (p *proxy) screenshot(ctx context.Context, m wire.Members) (any, error) {
	id, err := m.Number("lease", math.MaxInt64)
	if err != nil {
		return nil, err
	}
	png, err := p.fetch(ctx, http.MethodGet, fmt.Sprintf("/v1/leases/%d/screenshot?desktop=%t", id, m.True("desktop")), nil)
	return map[string][]byte{"png": png}, err
}

func (p *proxy) watch(_ context.Context, m wire.Members) (any, error) {
	if m.True("own") {
		p.mu.Lock()
		defer p.mu.Unlock()
		p.watchOwn = true
		return nil, nil
	}
	follow, err := p.subscribe(p.present, nil)
	if err == nil {
		p.work.Go(func() {
			follow(func(event protocol.Event) { p.write(wire.Line(event)) })
			_ = os.Stdout.Close() // or the client would not know that it is missing events
		})
	}
	return nil, err
}

package remote

import (
	"context"
	"errors"
	"fmt"
	"math"
	"net/http"
	"os"
	"path/filepath"
	"sync"
	"sync/atomic"
	"time"

	"github.com/offstage-dev/offstage/internal/server/wire"
	"github.com/offstage-dev/offstage/internal/system/proc"
	"github.com/offstage-dev/offstage/protocol"
)

// releaseTimeout limits a release request. It is short, because the TTL ends the lease if the release is lost.
const releaseTimeout = 3 * time.Second

// loan is a lease from the remote broker. It is renewed for as long as it has a keeper on this machine.
type loan struct {
	p       *proxy
	id      atomic.Int64 // 0 until it is granted
	ttl     time.Duration
	dir     string
	keepers *keepers

	renewing     context.Context // ends when renewals stop
	stopRenewing context.CancelFunc
	gone         chan struct{} // closed once the lease has been released at the broker

	mu      sync.Mutex
	expires time.Time
	lost    string // why the broker no longer has the lease, or "" if it still does
}

func newLoan(p *proxy, ttl time.Duration) *loan {
	l := &loan{p: p, ttl: ttl, gone: make(chan struct{})}
	l.renewing, l.stopRenewing = context.WithCancel(context.Background())
	return l
}

func (l *loan) path() string { return fmt.Sprint("/v1/leases/", l.id.Load()) }

// folder returns the lease's folder, which is the value of OFFSTAGE_DIR.
func (l *loan) folder() string { return filepath.Join(l.dir, "files") }

// keep renews the lease until its last keeper has gone, and then releases it.
func (l *loan) keep() {
	defer close(l.gone)
	defer context.AfterFunc(l.p.connected, l.keepers.disconnect)()
	go l.renew()
	<-l.keepers.ended
	l.stopRenewing()
	l.p.sendRelease(l.path())
	_ = os.RemoveAll(l.dir)
}

func (s site) sendRelease(path string) {
	ctx, cancel := context.WithTimeout(context.Background(), releaseTimeout)
	defer cancel()
	_, _ = s.fetch(ctx, http.MethodDelete, path, nil)
}

func (l *loan) renew() {
	for expires, pause := l.expires, l.ttl/4; ; { // only this goroutine changes l.expires
		select {
		case <-l.renewing.Done():
			return
		case <-time.After(pause):
		}
		asked := time.Now()
		ctx, cancel := context.WithTimeout(l.renewing, min(requestTimeout, l.ttl/2, expires.Sub(asked)))
		_, err := l.p.fetch(ctx, http.MethodPost, l.path()+"/renew", nil)
		switch cancel(); {
		case err == nil:
			expires, pause = asked.Add(l.ttl), l.ttl/4
			l.mu.Lock()
			l.expires = expires
			l.mu.Unlock()
		case errors.Is(err, protocol.NoLease):
			l.lose(wire.Refusal(err).Message)
		case time.Now().After(expires):
			l.lose(fmt.Sprintf("lease %d ran out, as it could not be renewed: %s", l.id.Load(), wire.Refusal(err).Message))
		default:
			pause = min(retryPause, time.Until(expires))
		}
	}
}

// lose records that the broker no longer has the lease, tells the client, and takes the lease back from its
// keepers.
func (l *loan) lose(why string) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.renewing.Err() != nil {
		return
	}
	l.stopRenewing()
	l.lost = why
	l.p.notify(protocol.Event{Event: protocol.EventRevoked, Time: time.Now(), Lease: l.id.Load(), Message: why})
	l.keepers.revoke()
}

func (p *proxy) find(m wire.Fields) (*loan, error) {
	id, err := m.Number("lease", math.MaxInt64)
	p.mu.Lock()
	defer p.mu.Unlock()
	if l := p.loans[id]; err != nil || l != nil {
		return l, err
	}
	return nil, protocol.Errorf(protocol.NoLease, "this connection has no lease %d", id)
}

func (p *proxy) hold(_ context.Context, m wire.Fields) (any, error) {
	l, findErr := p.find(m)
	pid, pidErr := m.Number("pid", math.MaxInt32)
	if err := errors.Join(findErr, pidErr); err != nil {
		return nil, err
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.lost != "" {
		return nil, protocol.Errorf(protocol.NoLease, "%s", l.lost)
	}
	holder, err := proc.Open(int(pid))
	if err != nil {
		return nil, protocol.Errorf(protocol.NoProcess, "cannot watch process %d: %v", pid, err)
	}
	return nil, l.keepers.hold(holder, m.True("shim"))
}

// expiry tells the client how long its lease would last if this process stopped renewing it.
func (p *proxy) expiry(_ context.Context, m wire.Fields) (any, error) {
	l, err := p.find(m)
	if err != nil {
		return nil, err
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	return map[string]int64{"left_ms": time.Until(l.expires).Milliseconds(), "pid": int64(os.Getpid())}, nil
}

func (p *proxy) release(_ context.Context, m wire.Fields) (any, error) {
	l, err := p.find(m)
	if err != nil {
		return nil, err
	}
	p.mu.Lock()
	delete(p.loans, l.id.Load())
	p.mu.Unlock()
	if stillHeld := l.keepers.release(); !stillHeld {
		<-l.gone
	}
	return nil, nil
}

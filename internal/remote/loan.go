package remote

import (
	"context"
	"errors"
	"fmt"
	"math"
	"net/http"
	"os"
	"sync"
	"sync/atomic"
	"time"

	"github.com/offstage-dev/offstage/internal/proc"
	"github.com/offstage-dev/offstage/internal/server/wire"
	"github.com/offstage-dev/offstage/internal/shim"
	"github.com/offstage-dev/offstage/protocol"
)

// releasePatience is short, since the TTL makes up for a release that is lost.
const releasePatience = 3 * time.Second

// loan is a lease that is renewed while its keepers on this machine last.
type loan struct {
	p   *proxy
	id  atomic.Int64 // 0 until it is granted
	ttl time.Duration
	dir string

	life context.Context // ends when renewals do
	over context.CancelFunc
	// claim is the client's, as a keeper.
	claim   context.Context
	release context.CancelFunc
	gone    chan struct{} // closed once it has been given back

	mu    sync.Mutex
	holds map[*proc.Process]bool // true for a shim, which is ours to end
	lost  string                 // why the broker no longer has it
}

func newLoan(p *proxy, ttl time.Duration) *loan {
	l := &loan{p: p, ttl: ttl, gone: make(chan struct{}), holds: map[*proc.Process]bool{}}
	l.life, l.over = context.WithCancel(context.Background())
	l.claim, l.release = context.WithCancel(p.present)
	return l
}

func (l *loan) path() string { return fmt.Sprint("/v1/leases/", l.id.Load()) }

func (l *loan) keep() {
	defer close(l.gone)
	go l.renew()
	<-l.claim.Done()
	for holder := l.running(); holder != nil; holder = l.running() {
		_ = holder.Wait()
	}
	l.over()
	l.p.giveBack(l.path())
	_ = os.RemoveAll(l.dir)
}

func (s site) giveBack(path string) {
	ctx, cancel := context.WithTimeout(context.Background(), releasePatience)
	defer cancel()
	_, _ = s.fetch(ctx, http.MethodDelete, path, nil)
}

// running returns a held process that has not ended, if there is one.
func (l *loan) running() *proc.Process {
	l.mu.Lock()
	defer l.mu.Unlock()
	for holder := range l.holds {
		if !holder.Exited() {
			return holder
		}
	}
	return nil
}

func (l *loan) renew() {
	for expires, pause := time.Now().Add(l.ttl), l.ttl/4; ; {
		select {
		case <-l.life.Done():
			return
		case <-time.After(pause):
		}
		asked := time.Now()
		ctx, cancel := context.WithTimeout(l.life, min(patience, l.ttl/2, expires.Sub(asked)))
		_, err := l.p.fetch(ctx, http.MethodPost, l.path()+"/renew", nil)
		switch cancel(); {
		case err == nil:
			expires, pause = asked.Add(l.ttl), l.ttl/4
		case errors.Is(err, protocol.NoLease):
			l.lose(wire.Refusal(err).Message)
		case time.Now().After(expires):
			l.lose(fmt.Sprintf("lease %d ran out, as it could not be renewed: %s", l.id.Load(), wire.Refusal(err).Message))
		default:
			pause = min(retryPause, time.Until(expires))
		}
	}
}

// lose ends the command that runs under a lease which the broker has taken back.
func (l *loan) lose(why string) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.life.Err() != nil {
		return
	}
	l.over()
	l.lost = why
	l.p.tell(protocol.Event{Event: protocol.EventRevoked, Time: time.Now(), Lease: l.id.Load(), Message: why})
	for holder, ours := range l.holds {
		if ours {
			_ = shim.End(holder)
		}
	}
}

func (p *proxy) find(m wire.Members) (*loan, error) {
	id, err := m.Number("lease", math.MaxInt64)
	p.mu.Lock()
	defer p.mu.Unlock()
	if l := p.loans[id]; err != nil || l != nil {
		return l, err
	}
	return nil, protocol.Errorf(protocol.NoLease, "this connection has no lease %d", id)
}

func (p *proxy) hold(_ context.Context, m wire.Members) (any, error) {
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
	l.holds[holder] = m.True("shim") && shim.Is(holder)
	return nil, nil
}

func (p *proxy) release(_ context.Context, m wire.Members) (any, error) {
	l, err := p.find(m)
	if err != nil {
		return nil, err
	}
	p.mu.Lock()
	delete(p.loans, l.id.Load())
	p.mu.Unlock()
	if l.release(); l.running() == nil {
		<-l.gone
	}
	return nil, nil
}

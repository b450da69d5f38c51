package remote

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"os"
	"path/filepath"
	"sync"
	"time"

	"github.com/offstage-dev/offstage/internal/server/wire"
	"github.com/offstage-dev/offstage/protocol"
)

const (
	usualTTL   = time.Minute
	retryPause = 250 * time.Millisecond
)

func (p *proxy) lease(ctx context.Context, m wire.Members) (any, error) {
	request, err := m.LeaseRequest()
	if err == nil {
		err = m.Decode(wire.Into{"ttl_ms": &request.TTLMS})
	}
	if err != nil {
		return nil, err
	}
	if request.Browser == nil || request.Desktop != nil && *request.Desktop || request.Screen != "" || request.WM || request.Ports > 0 || request.Log {
		return nil, protocol.Errorf(protocol.Unsupported, "a broker on another machine lends only browsers: give --browser or --profile, and no --desktop, --port or --detach")
	}
	request.TTLMS = cmp.Or(request.TTLMS, usualTTL.Milliseconds())
	l := newLoan(p, time.Duration(request.TTLMS)*time.Millisecond)
	l.listen(ctx, request.Tag)
	grant, err := p.take(ctx, request, l.ttl)
	if err != nil {
		l.over()
		return nil, err
	}
	l.id.Store(grant.Lease)
	p.mu.Lock()
	p.loans[grant.Lease] = l
	p.mu.Unlock()
	grant.Env, err = l.variables(grant)
	p.work.Go(l.keep)
	if err != nil {
		l.release()
	}
	return grant, err
}

// take asks again while the broker is away, up to patience or the request's own deadline. The key makes all of that one request.
func (p *proxy) take(ctx context.Context, request protocol.LeaseRequest, patience time.Duration) (protocol.Grant, error) {
	keyed := struct {
		protocol.LeaseRequest
		Key string `json:"key"`
	}{request, rand.Text()}
	deadline := time.Now().Add(time.Duration(request.WaitMS) * time.Millisecond)
	for spent := time.Duration(0); ; spent += retryPause {
		grant, err := call[protocol.Grant](ctx, p.site, http.MethodPost, "/v1/leases", keyed)
		if request.WaitMS > 0 {
			keyed.WaitMS = (time.Until(deadline) - retryPause).Milliseconds()
		}
		switch {
		case ctx.Err() != nil && err != nil:
			p.giveBack("/v1/leases?key=" + keyed.Key) // a keyed start would go on without us
			return grant, protocol.Errorf(protocol.Cancelled, "the request was withdrawn")
		case err == nil && grant.Browser == nil:
			return grant, fmt.Errorf("%s does not answer as a broker does; check --url", p.url)
		case !errors.Is(err, protocol.Unavailable) || spent >= patience || !request.Wait || request.WaitMS > 0 && keyed.WaitMS <= 0:
			return grant, err
		case spent == 0:
			p.tell(protocol.Event{Event: protocol.EventWaiting, Time: time.Now(), Message: "trying again: " + wire.Refusal(err).Message})
		}
		time.Sleep(retryPause)
	}
}

// listen follows the broker's events under a tag until the loan is over, from one broker to the next.
func (l *loan) listen(ctx context.Context, tag string) {
	subscribed := make(chan struct{})
	var ready, waiting sync.Once
	hear := func(event protocol.Event) {
		switch id := l.id.Load(); {
		case id == 0 && event.Event == protocol.EventWaiting: // any later one is a namesake's
			waiting.Do(func() { l.p.tell(event) })
		case id != 0 && event.Lease == id && (event.Event == protocol.EventRevoked || event.Event == protocol.EventEnded):
			l.lose(event.Message)
		}
	}
	go func() {
		for ; l.life.Err() == nil; time.Sleep(time.Second) {
			follow, err := l.p.subscribe(l.life, url.Values{"tag": {tag}})
			if ready.Do(func() { close(subscribed) }); err == nil {
				follow(hear)
			}
		}
	}()
	select {
	case <-subscribed:
	case <-ctx.Done():
	}
}

// variables are made here, so that another machine cannot set just any for a program on this one.
func (l *loan) variables(grant protocol.Grant) (_ map[string]string, err error) {
	if l.dir, err = os.MkdirTemp("", "offstage-lease"); err != nil {
		return nil, err
	}
	files, b := filepath.Join(l.dir, "files"), grant.Browser
	return map[string]string{
		"OFFSTAGE_LEASE": fmt.Sprint(grant.Lease), "OFFSTAGE_SLOT": "0", "OFFSTAGE_DESKTOP": "", "OFFSTAGE_DIR": files,
		"OFFSTAGE_CDP_URL": b.CDPURL, "OFFSTAGE_CDP_WS": b.WSURL, "OFFSTAGE_CDP_ADDR": b.CDPAddr,
	}, os.Mkdir(files, 0o700)
}

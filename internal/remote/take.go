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
	"sync"
	"sync/atomic"
	"time"

	"github.com/offstage-dev/offstage/internal/broker"
	"github.com/offstage-dev/offstage/internal/server/wire"
	"github.com/offstage-dev/offstage/protocol"
)

const (
	defaultTTL = time.Minute
	retryPause = 250 * time.Millisecond
)

func (p *proxy) lease(ctx context.Context, m wire.Fields) (any, error) {
	request, err := m.LeaseRequest()
	if err == nil {
		err = m.Decode(wire.Into{"ttl_ms": &request.TTLMS})
	}
	if err != nil {
		return nil, err
	}
	local := request.DPI != 0 || request.StablePorts != nil
	if local || request.Browser == nil || request.Desktop != nil && *request.Desktop || request.Screen != "" || request.WM || request.Ports > 0 || request.Log {
		return nil, protocol.Errorf(protocol.Unsupported, "a broker on another machine lends only browsers: give --browser or --profile, and no --desktop, --port or --detach")
	}
	if request.DesktopKind != "" || request.Scale != 0 {
		return nil, protocol.Errorf(protocol.Unsupported, "a broker on another machine lends no desktops, so --wayland and --scale cannot go with --url")
	}
	request.TTLMS = cmp.Or(request.TTLMS, defaultTTL.Milliseconds())
	l := newLoan(p, time.Duration(request.TTLMS)*time.Millisecond)
	request.Ref = rand.Text()
	place := l.listen(ctx, request)
	grant, err := p.take(ctx, request, place, l.ttl)
	if err != nil {
		l.stopRenewing()
		return nil, err
	}
	l.expires = time.Now().Add(l.ttl)
	grant.Env, err = l.variables(grant)
	l.keepers = newKeepers(l.folder())
	l.id.Store(grant.Lease) // from here on, an event may revoke the loan
	p.mu.Lock()
	p.loans[grant.Lease] = l
	p.mu.Unlock()
	p.work.Go(l.keep)
	if err != nil {
		l.keepers.release()
	}
	return grant, err
}

// take requests a lease. While the broker is unavailable it retries, for up to retryTimeout or until the
// request's own deadline. Every attempt carries the same idempotency key, so the broker treats them as one
// request.
func (p *proxy) take(ctx context.Context, request protocol.LeaseRequest, place *atomic.Int64, retryTimeout time.Duration) (protocol.Grant, error) {
	keyed := struct {
		protocol.LeaseRequest
		Key string `json:"key"`
	}{request, rand.Text()}
	deadline := time.Now().Add(time.Duration(request.WaitMS) * time.Millisecond)
	for spent := time.Duration(0); ; spent += retryPause {
		keyed.Place = place.Load()
		grant, err := call[protocol.Grant](ctx, p.site, http.MethodPost, "/v1/leases", keyed)
		if request.WaitMS > 0 {
			keyed.WaitMS = (time.Until(deadline) - retryPause).Milliseconds()
		}
		switch {
		case ctx.Err() != nil && err != nil:
			p.sendRelease("/v1/leases?key=" + keyed.Key) // otherwise the broker would carry on with a request that has a key
			return grant, protocol.Errorf(protocol.Cancelled, "the request was withdrawn")
		case err == nil && grant.Browser == nil:
			return grant, fmt.Errorf("%s does not answer as a broker does; check --url", p.url)
		case !errors.Is(err, protocol.Unavailable) || spent >= retryTimeout || !request.Wait || request.WaitMS > 0 && keyed.WaitMS <= 0:
			return grant, err
		case spent == 0:
			p.notify(protocol.Event{Event: protocol.EventWaiting, Time: time.Now(), Message: "trying again: " + wire.Refusal(err).Message})
		}
		time.Sleep(retryPause)
	}
}

// listen follows the broker's events for the request's tag until the loan ends, and reconnects if the broker is
// replaced. It stores the request's position in the queue in place once the broker has reported one.
func (l *loan) listen(ctx context.Context, request protocol.LeaseRequest) (place *atomic.Int64) {
	place = new(atomic.Int64)
	subscribed := make(chan struct{})
	var ready, waiting sync.Once
	handle := func(event protocol.Event) {
		if event.Ref == request.Ref {
			place.Store(event.Place)
		}
		switch id := l.id.Load(); {
		case id == 0 && event.Event == protocol.EventWaiting: // a later waiting event is for another request with the same tag
			waiting.Do(func() { l.p.notify(event) })
		case id != 0 && event.Lease == id && (event.Event == protocol.EventWaiting || event.Event == protocol.EventParked || event.Event == protocol.EventRefused):
			l.p.notify(event)
		case id != 0 && event.Lease == id && (event.Event == protocol.EventRevoked || event.Event == protocol.EventEnded):
			l.lose(event.Message)
		}
	}
	go func() {
		for ; l.renewing.Err() == nil; time.Sleep(time.Second) {
			follow, err := l.p.subscribe(l.renewing, url.Values{"tag": {request.Tag}})
			if ready.Do(func() { close(subscribed) }); err == nil {
				follow(handle)
			}
		}
	}()
	select {
	case <-subscribed:
	case <-ctx.Done():
	}
	return place
}

// variables returns the lease's environment variables. They are built here rather than taken from the grant, so
// that another machine cannot set arbitrary variables for a program on this one.
func (l *loan) variables(grant protocol.Grant) (_ map[string]string, err error) {
	if l.dir, err = os.MkdirTemp("", "offstage-lease"); err != nil {
		return nil, err
	}
	return broker.Variables(protocol.Grant{Lease: grant.Lease, Browser: grant.Browser}, l.folder()), os.Mkdir(l.folder(), 0o700)
}

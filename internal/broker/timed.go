package broker

import (
	"context"
	"crypto/rand"
	"maps"
	"time"

	"github.com/offstage-dev/offstage/internal/browser"
	"github.com/offstage-dev/offstage/internal/lease"
	"github.com/offstage-dev/offstage/protocol"
)

// Timed is a grant together with its TTL, if a TTL keeps the lease.
type Timed struct {
	protocol.Grant
	TTLMS   int64     `json:"ttl_ms,omitempty"`
	Expires time.Time `json:"expires,omitzero"`
}

// SetBrowser replaces the grant's browser addresses, in its variables too.
func (t *Timed) SetBrowser(b *protocol.Browser) {
	t.Browser = b
	maps.Copy(t.Env, browser.Variables(*b))
}

func (b *Broker) timed(l *lease.Record, err error) (Timed, error) {
	grant, err := b.grant(l, err)
	if err != nil {
		return Timed{}, err
	}
	return Timed{Grant: grant, TTLMS: l.TTL.Milliseconds(), Expires: l.Expires}, nil
}

// LeaseFor takes a lease that is kept by a TTL. If a live lease has the same key, LeaseFor returns that lease.
func (a *Access) LeaseFor(ctx context.Context, r protocol.LeaseRequest, ttl time.Duration, key string) (Timed, error) {
	request := lease.Request{LeaseRequest: r, TTL: ttl, Key: key, Secret: rand.Text()}
	request.Takers = takers(ctx)
	p := a.ask(func(t lease.Ticket) lease.Event { return lease.Acquire{Ticket: t, Request: request} })
	defer context.AfterFunc(ctx, p.Cancel)()
	l, err := p.await(context.WithoutCancel(ctx))
	if err == nil && ctx.Err() != nil && key == "" { // the client has gone, and cannot find the lease again without a key
		_ = a.Release(context.WithoutCancel(ctx), l.ID)
		err = ctx.Err()
	}
	return a.b.timed(l, err)
}

// disclose is like timed, and logs it when an admin is given the addresses of another user's lease.
func (a *Access) disclose(l *lease.Record, err error) (Timed, error) {
	if err == nil && l.User != a.caller.Name {
		a.note("was given the addresses of lease %d", l.ID)
	}
	return a.b.timed(l, err)
}

// Inspect returns a live lease's grant.
func (a *Access) Inspect(ctx context.Context, id lease.ID) (Timed, error) {
	return a.disclose(a.call(ctx, func(t lease.Ticket) lease.Event { return lease.Inspect{Ticket: t, Lease: id} }))
}

// Renew restarts a lease's TTL. If ttl is 0, the TTL keeps its current length.
func (a *Access) Renew(ctx context.Context, id lease.ID, ttl time.Duration) (Timed, error) {
	return a.disclose(a.call(ctx, func(t lease.Ticket) lease.Event { return lease.Renew{Ticket: t, Lease: id, TTL: ttl} }))
}

// Release drops the TTL as a lease's keeper.
func (a *Access) Release(ctx context.Context, id lease.ID) error {
	if a.caller.IsAdmin() { // the end of a member's lease says enough, since members release only their own
		a.note("asks to release lease %d", id)
	}
	_, err := a.call(ctx, func(t lease.Ticket) lease.Event { return lease.Release{Ticket: t, Lease: id} })
	return err
}

package broker

import (
	"context"
	"crypto/rand"
	"time"

	"github.com/offstage-dev/offstage/internal/lease"
	"github.com/offstage-dev/offstage/protocol"
)

// Timed is a grant, with the TTL that keeps it if one does.
type Timed struct {
	protocol.Grant
	TTLMS   int64     `json:"ttl_ms,omitempty"`
	Expires time.Time `json:"expires,omitzero"`
}

// SetBrowser replaces the grant's browser addresses, in its variables too.
func (t *Timed) SetBrowser(b *protocol.Browser) { setBrowser(&t.Grant, b) }

func (b *Broker) timed(l *lease.Record, err error) (Timed, error) {
	grant, err := b.grant(l, err)
	if err != nil {
		return Timed{}, err
	}
	return Timed{Grant: grant, TTLMS: l.TTL.Milliseconds(), Expires: l.Expires}, nil
}

// LeaseFor takes a lease that a TTL keeps. A request with the key of a live one gets that one.
func (b *Broker) LeaseFor(ctx context.Context, r protocol.LeaseRequest, ttl time.Duration, key string) (Timed, error) {
	request := lease.Request{LeaseRequest: r, TTL: ttl, Key: key, Secret: rand.Text()}
	p := b.ask(func(t lease.Ticket) lease.Event { return lease.Acquire{Ticket: t, Request: request} })
	defer context.AfterFunc(ctx, p.Cancel)()
	l, err := p.await(context.WithoutCancel(ctx))
	if err == nil && ctx.Err() != nil && key == "" { // nobody will ever learn of it
		_ = b.Release(context.WithoutCancel(ctx), l.ID)
		err = ctx.Err()
	}
	return b.timed(l, err)
}

// Inspect returns any live lease's grant.
func (b *Broker) Inspect(ctx context.Context, id lease.ID) (Timed, error) {
	return b.timed(b.call(ctx, func(t lease.Ticket) lease.Event { return lease.Inspect{Ticket: t, Lease: id} }))
}

// Renew restarts a lease's TTL. A ttl of 0 keeps its length.
func (b *Broker) Renew(ctx context.Context, id lease.ID, ttl time.Duration) (Timed, error) {
	return b.timed(b.call(ctx, func(t lease.Ticket) lease.Event { return lease.Renew{Ticket: t, Lease: id, TTL: ttl} }))
}

// Release drops the TTL as a lease's keeper.
func (b *Broker) Release(ctx context.Context, id lease.ID) error {
	_, err := b.call(ctx, func(t lease.Ticket) lease.Event { return lease.Release{Ticket: t, Lease: id} })
	return err
}

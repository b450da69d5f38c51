package broker

import (
	"context"
	"crypto/rand"

	"github.com/offstage-dev/offstage/internal/lease"
	"github.com/offstage-dev/offstage/protocol"
)

// Host takes a hosted lease, which lasts until it is dismissed or has had no CDP
// client for the idle TTL. A start goes on if ctx ends, and a repeat of the key joins it.
func (b *Broker) Host(ctx context.Context, r protocol.LeaseRequest, key string) (protocol.Grant, error) {
	request := lease.Request{LeaseRequest: r, Hosted: true, Key: key, TTL: b.opts.Rules.IdleTTL, Secret: rand.Text()}
	return b.ask(func(t lease.Ticket) lease.Event { return lease.Acquire{Ticket: t, Request: request} }).Grant(ctx)
}

// fresh says whether Host would take a key for a new request's.
func (b *Broker) fresh(key string) bool {
	fresh := false
	return b.doAndWait(func() { fresh = b.machine.Fresh(key) }) && fresh
}

// Hosts says whether a lease is live and has that key.
func (b *Broker) Hosts(ctx context.Context, id lease.ID, key string) bool {
	l, err := b.call(ctx, func(t lease.Ticket) lease.Event { return lease.Inspect{Ticket: t, Lease: id} })
	return err == nil && l.Key == key
}

// Dismiss ends the lease or the request with a key, and waits for a hosted one's browser to stop. That goes on if ctx ends.
func (b *Broker) Dismiss(ctx context.Context, d lease.Dismiss) error {
	_, err := b.call(ctx, func(t lease.Ticket) lease.Event { d.Ticket = t; return d })
	return err
}

// visitor returns a lease's [Way.Visit].
func (b *Broker) visitor(l lease.Record) func() (leave func()) {
	if !l.Hosted {
		return nil
	}
	return func() func() {
		b.post(lease.Visit{Lease: l.ID})
		return func() { b.post(lease.Visit{Lease: l.ID, Left: true}) }
	}
}

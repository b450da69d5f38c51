package broker

import (
	"context"
	"crypto/rand"
	"time"

	"github.com/offstage-dev/offstage/internal/browser"
	"github.com/offstage-dev/offstage/internal/lease"
	"github.com/offstage-dev/offstage/protocol"
)

// Hosted is a hosted lease, with what is known of its browser's start. A repeat of its request gets the same values.
type Hosted struct {
	protocol.Grant
	// Program is the browser's file name, if the allocator knows it, and Version is as in "Chrome/156.0.1.2".
	Program, Version string
	// Queued and Waited are the times from the request until the browser's launch, and until the grant.
	Queued, Waited time.Duration
}

// Host takes a hosted lease, which lasts until it is dismissed or has had no CDP client for the idle TTL. If ctx
// ends, a browser that is starting keeps starting, and a later call with the same key, request and policy gets
// that lease. If the browser fails to start, the error also matches the allocator's error.
func (a *Access) Host(ctx context.Context, r protocol.LeaseRequest, key, policy string) (Hosted, error) {
	request := lease.Request{LeaseRequest: r, Hosted: true, Key: key, Policy: policy, TTL: a.b.opts.Rules.IdleTTL, Secret: rand.Text()}
	request.Takers = takers(ctx)
	p := a.ask(func(t lease.Ticket) lease.Event { return lease.Acquire{Ticket: t, Request: request} })
	defer context.AfterFunc(ctx, p.Cancel)()
	reply, err := p.awaitReply(context.WithoutCancel(ctx))
	l := reply.Lease
	grant, err := a.b.grant(l, err)
	if err != nil {
		return Hosted{}, browser.WithCause(err, reply.Cause)
	}
	handles := make(chan browser.Handle, 1)
	if !a.b.doAndWait(func() { surface, _ := a.b.machine.Surface(l.Surface); handles <- toSurface(surface).Handle }) {
		return Hosted{}, lease.ErrStopping
	}
	handle := <-handles
	return Hosted{Grant: grant, Program: handle.Program, Version: handle.Version, Queued: l.Queued, Waited: l.Waited}, nil
}

// fresh reports whether Host would treat a request with this key as a new request.
func (a *Access) fresh(key string) bool {
	fresh := false
	return a.b.doAndWait(func() { fresh = a.b.machine.Fresh(a.caller, key) }) && fresh
}

// Hosts reports whether a lease is live and has the given key.
func (a *Access) Hosts(ctx context.Context, id lease.ID, key string) bool {
	l, err := a.call(ctx, func(t lease.Ticket) lease.Event { return lease.Inspect{Ticket: t, Lease: id} })
	return err == nil && l.Key == lease.Qualify(a.caller.Name, key)
}

// Dismiss ends the lease or the request that has a key. For a hosted lease, it waits for the browser to stop.
// The stop continues even if ctx ends.
func (a *Access) Dismiss(ctx context.Context, d lease.Dismiss) error {
	_, err := a.call(ctx, func(t lease.Ticket) lease.Event { d.Ticket = t; return d })
	return err
}

// AwaitStored returns once the requests made so far have been handled and their results stored.
func (a *Access) AwaitStored(ctx context.Context) error {
	stored := make(chan error, 1)
	a.b.do(func() { a.b.journal.after(func(err error) { stored <- err }) })
	select {
	case err := <-stored:
		return err
	case <-ctx.Done():
		return ctx.Err()
	case <-a.b.ctx.Done():
		return lease.ErrStopping
	}
}

// visitor returns a lease's [Route.Visit].
func (b *Broker) visitor(l lease.Record) func() (leave func()) {
	if !l.Hosted {
		return nil
	}
	return func() func() {
		b.post(lease.Visit{Lease: l.ID})
		return func() { b.post(lease.Visit{Lease: l.ID, Left: true}) }
	}
}

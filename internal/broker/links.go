package broker

import (
	"context"
	"errors"
	"time"

	"github.com/offstage-dev/offstage/internal/lease"
	"github.com/offstage-dev/offstage/protocol"
)

var errOnlyALink = protocol.Errorf(protocol.NotYours, "this link opens one lease, and no profiles; offstage ui opens everything")

// Only returns the access that a link to one of the user's live leases gives. It finds nothing but that lease, and ends with it.
func (a *Access) Only(id lease.ID) (*Access, error) {
	found := make(chan *Access, 1)
	err := a.b.consult(func() error {
		l, err := a.b.machine.Live(a.caller, id)
		if err != nil {
			return err
		}
		if a.b.links[id] == nil {
			a.b.links[id] = map[*Access]*Access{}
		}
		if a.b.links[id][a] == nil {
			only := &Access{b: a.b, caller: a.caller, taken: l.Taken}
			only.caller.Only = id
			only.valid, only.remove = context.WithCancelCause(a.valid)
			a.b.links[id][a] = only
		}
		found <- a.b.links[id][a]
		return nil
	})
	if err != nil {
		return nil, err
	}
	return <-found, nil
}

// Taken returns, for an access that Only returned, when its lease was taken.
func (a *Access) Taken() time.Time { return a.taken }

// endLinks ends the requests that were made with a link to a lease, if an event shows that the lease is over.
func (b *Broker) endLinks(e protocol.Event) {
	if e.Event != protocol.EventRevoked && e.Event != protocol.EventEnded {
		return
	}
	for _, only := range b.links[lease.ID(e.Lease)] {
		only.remove(protocol.Errorf(protocol.NoLease, "%s", e.Message))
	}
	delete(b.links, lease.ID(e.Lease))
}

// concealHolders rewrites the refusal of a browser for somebody who has only a link, because it may name the leases that
// were in the way.
func (a *Access) concealHolders(err error) error {
	refusal, refused := errors.AsType[*protocol.Error](err)
	if a.caller.Only == 0 || !refused || refusal.Code == protocol.NoLease || errors.Is(err, lease.ErrStopping) {
		return err
	}
	return protocol.Errorf(refusal.Code, "lease %d did not get a browser (%s); the broker's log says why", a.caller.Only, refusal.Code)
}

// KeepPages keeps the pages in a lease's browser, as lease.KeepPages describes.
func (a *Access) KeepPages(ctx context.Context, id lease.ID, awakeMS int64) error {
	_, err := a.call(ctx, func(t lease.Ticket) lease.Event { return lease.KeepPages{Ticket: t, Lease: id, AwakeMS: awakeMS} })
	return err
}

func (b *Broker) keepsPages(id lease.ID) bool {
	l, _, _ := b.browserOf(id)
	return l.KeepsPages
}

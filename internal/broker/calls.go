package broker

import (
	"context"

	"github.com/offstage-dev/offstage/internal/lease"
	"github.com/offstage-dev/offstage/protocol"
)

// Pending is a request that the machine has been given and may not have answered.
type Pending struct {
	b      *Broker
	ticket *lease.Ticket // set by the loop, and read only there
	reply  <-chan lease.Reply
}

// ask queues an event for the loop, which also runs the function that makes it.
func (b *Broker) ask(event func(lease.Ticket) lease.Event) Pending {
	reply := make(chan lease.Reply, 1)
	p := Pending{b: b, ticket: new(lease.Ticket), reply: reply}
	b.do(func() {
		b.lastTicket++
		*p.ticket, b.tickets[b.lastTicket] = b.lastTicket, reply
		b.step(event(*p.ticket))
	})
	return p
}

func (p Pending) await(ctx context.Context) (*lease.Record, error) {
	select {
	case reply := <-p.reply:
		if reply.Err != nil {
			return nil, reply.Err
		}
		return reply.Lease, nil
	case <-ctx.Done():
		return nil, ctx.Err()
	case <-p.b.ctx.Done():
		return nil, lease.ErrStopping
	}
}

func (b *Broker) call(ctx context.Context, event func(lease.Ticket) lease.Event) (*lease.Record, error) {
	return b.ask(event).await(ctx)
}

// Cancel withdraws a request for a lease, unless it has been granted.
func (p Pending) Cancel() {
	p.b.do(func() { p.b.step(lease.Cancel{Ticket: *p.ticket}) })
}

// Grant waits for the lease. If ctx ends the request is withdrawn, though a
// grant that was on its way is still returned: the caller's keeper has it.
func (p Pending) Grant(ctx context.Context) (protocol.Grant, error) {
	defer context.AfterFunc(ctx, p.Cancel)()
	return p.b.grant(p.await(context.WithoutCancel(ctx)))
}

// reply answers a ticket. One that acknowledges a lease's end waits until its folder is gone.
func (b *Broker) reply(r lease.Reply, removals []<-chan struct{}) {
	to := b.tickets[r.Ticket]
	delete(b.tickets, r.Ticket)
	send := func(storeErr error) {
		if storeErr != nil {
			if r.Granted {
				go b.ask(func(t lease.Ticket) lease.Event { return lease.End{Ticket: t, Lease: r.Lease.ID} })
			}
			r.Err = protocol.Errorf(protocol.Unavailable, "%v", storeErr)
		}
		if r.Lease != nil || len(removals) == 0 {
			to <- r
			return
		}
		go func() {
			for _, removed := range removals {
				<-removed
			}
			to <- r
		}()
	}
	if r.Durable {
		b.journal.after(send)
	} else {
		send(nil)
	}
}

// End takes back a lease, a dirty desktop or some browsers, and waits until that is done.
func (b *Broker) End(ctx context.Context, r protocol.EndRequest) error {
	var event func(lease.Ticket) lease.Event
	switch r {
	case protocol.EndRequest{}:
	case protocol.EndRequest{Lease: r.Lease}:
		event = func(t lease.Ticket) lease.Event { return lease.End{Ticket: t, Lease: lease.ID(r.Lease)} }
	case protocol.EndRequest{Slot: r.Slot}:
		event = func(t lease.Ticket) lease.Event { return lease.ClearSlot{Ticket: t, Slot: r.Slot} }
	case protocol.EndRequest{Surface: r.Surface}, protocol.EndRequest{Idle: true}:
		event = func(t lease.Ticket) lease.Event {
			return lease.EndSurface{Ticket: t, Surface: lease.SurfaceID(r.Surface)}
		}
	}
	if event == nil {
		return protocol.Errorf(protocol.BadRequest, "end needs exactly one of lease, slot, surface and idle")
	}
	_, err := b.call(ctx, event)
	return err
}

// EndIdle stops one browser, unless it is no longer idle.
func (b *Broker) EndIdle(ctx context.Context, id lease.SurfaceID) error {
	_, err := b.call(ctx, func(t lease.Ticket) lease.Event { return lease.EndSurface{Ticket: t, Surface: id, IfIdle: true} })
	return err
}

package broker

import (
	"context"
	"fmt"

	"github.com/offstage-dev/offstage/internal/lease"
	"github.com/offstage-dev/offstage/protocol"
)

// Pending is a request that the machine has been given and may not have answered.
type Pending struct {
	b      *Broker
	ticket *lease.Ticket // set by the loop, and read only there
	reply  <-chan lease.Reply
}

// ask queues the user's event for the machine. The event function, which builds the event, also runs in the loop.
func (a *Access) ask(event func(lease.Ticket) lease.Event) Pending {
	reply := make(chan lease.Reply, 1)
	p := Pending{b: a.b, ticket: new(lease.Ticket), reply: reply}
	a.b.do(func() {
		a.b.lastTicket++
		*p.ticket, a.b.tickets[a.b.lastTicket] = a.b.lastTicket, reply
		a.b.step(lease.As{Caller: a.caller, Event: event(*p.ticket)})
	})
	return p
}

func (p Pending) await(ctx context.Context) (*lease.Record, error) {
	reply, err := p.awaitReply(ctx)
	if err != nil {
		return nil, err
	}
	return reply.Lease, nil
}

func (p Pending) awaitReply(ctx context.Context) (lease.Reply, error) {
	select {
	case reply := <-p.reply:
		if reply.Err != nil {
			return reply, reply.Err
		}
		return reply, nil
	case <-ctx.Done():
		return lease.Reply{}, ctx.Err()
	case <-p.b.ctx.Done():
		return lease.Reply{}, lease.ErrStopping
	}
}

func (a *Access) call(ctx context.Context, event func(lease.Ticket) lease.Event) (*lease.Record, error) {
	return a.ask(event).await(ctx)
}

// Cancel withdraws a request for a lease, unless it has been granted.
func (p Pending) Cancel() {
	p.b.do(func() { p.b.step(lease.Cancel{Ticket: *p.ticket}) })
}

// Grant waits for the lease. If ctx ends, the request is withdrawn. A lease that was already granted by then is
// still returned, because the caller's connection or TTL now keeps it.
func (p Pending) Grant(ctx context.Context) (protocol.Grant, error) {
	defer context.AfterFunc(ctx, p.Cancel)()
	return p.b.grant(p.await(context.WithoutCancel(ctx)))
}

// reply answers a ticket. A reply that acknowledges a lease's end is delayed until the lease's folder is gone
// and its cookies are saved.
func (b *Broker) reply(r lease.Reply, cleanups []<-chan struct{}) {
	to := b.tickets[r.Ticket]
	delete(b.tickets, r.Ticket)
	send := func(storeErr error) {
		if storeErr != nil {
			if r.Granted {
				go b.ask(func(t lease.Ticket) lease.Event { return lease.End{Ticket: t, Lease: r.Lease.ID} })
			}
			r.Err = protocol.Errorf(protocol.Unavailable, "%v", storeErr)
		}
		if r.Lease != nil || len(cleanups) == 0 {
			to <- r
			return
		}
		go func() {
			for _, done := range cleanups {
				<-done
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
func (a *Access) End(ctx context.Context, r protocol.EndRequest) error {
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
	a.note("asks to end %s", describeEnd(r))
	_, err := a.call(ctx, event)
	return err
}

func describeEnd(r protocol.EndRequest) string {
	switch {
	case r.Lease != 0:
		return fmt.Sprint("lease ", r.Lease)
	case r.Slot != 0:
		return fmt.Sprint("the windows of slot ", r.Slot)
	case r.Surface != "":
		return fmt.Sprintf("browser %.40s", r.Surface)
	}
	return "the idle browsers"
}

// EndIdle stops one browser, unless it is no longer idle.
func (a *Access) EndIdle(ctx context.Context, id lease.SurfaceID) error {
	a.note("asks to end browser %.40s", id)
	_, err := a.call(ctx, func(t lease.Ticket) lease.Event { return lease.EndSurface{Ticket: t, Surface: id, IfIdle: true} })
	return err
}

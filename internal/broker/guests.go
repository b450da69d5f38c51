package broker

import (
	"context"

	"github.com/offstage-dev/offstage/internal/lease"
	"github.com/offstage-dev/offstage/internal/system/peer"
	"github.com/offstage-dev/offstage/internal/system/proc"
)

type takerKey struct{}

// TakenBy returns a context with which LeaseFor and Host record that a user of this machine took the lease, so that its
// cdp_addr admits that user. A client of the pipe needs no such record, because it is always the broker's own user.
func TakenBy(ctx context.Context, user peer.User) context.Context {
	return context.WithValue(ctx, takerKey{}, user)
}

// takers returns the value of [lease.Request.Takers] for a request that is made with ctx.
func takers(ctx context.Context) []string {
	if user, _ := ctx.Value(takerKey{}).(peer.User); user != "" {
		return []string{string(user)}
	}
	return nil
}

// guests returns a lease's [Route.Guests].
func (b *Broker) guests(id lease.ID) func() peer.Guests {
	return func() (guests peer.Guests) {
		var l lease.Record
		if b.consult(func() (err error) { l, err = b.machine.Live(lease.Caller{}, id); return err }) != nil {
			return guests
		}
		for _, user := range l.Takers {
			guests.Users = append(guests.Users, peer.User(user))
		}
		for _, holder := range l.Holds {
			guests.Processes = append(guests.Processes, proc.ID(holder.Process))
		}
		return guests
	}
}

package broker

import (
	"cmp"
	"context"
	"fmt"
	"time"

	"github.com/offstage-dev/offstage/internal/lease"
	"github.com/offstage-dev/offstage/internal/util/text"
	"github.com/offstage-dev/offstage/protocol"
)

// Access is the broker as one user sees it. Every event and question that it gives the machine carries that user, and
// the machine finds only what the user may see. A front door that is given only an Access therefore has no check to
// forget. It is safe for concurrent use.
type Access struct {
	b      *Broker
	caller lease.Caller
	taken  time.Time // when the lease in caller.Only was taken
	// valid ends when the user's token is removed, or the lease in caller.Only ends.
	valid  context.Context
	remove context.CancelCauseFunc
}

func newAccess(b *Broker, caller lease.Caller) *Access {
	a := &Access{b: b, caller: caller}
	a.valid, a.remove = context.WithCancelCause(context.Background())
	return a
}

// Caller identifies the user.
func (a *Access) Caller() lease.Caller { return a.caller }

// Bind returns a context that ends when ctx does, or as soon as the user's token is removed or a link's lease ends.
func (a *Access) Bind(ctx context.Context) (_ context.Context, release func()) {
	ctx, cancel := context.WithCancelCause(ctx)
	stop := context.AfterFunc(a.valid, func() { cancel(context.Cause(a.valid)) })
	return ctx, func() { stop(); cancel(nil) }
}

// Info describes the broker itself. A member is not told of its files, its process or its desktops.
func (a *Access) Info() protocol.BrokerInfo {
	info := a.b.opts.Info
	if !a.caller.IsAdmin() {
		return protocol.BrokerInfo{Protocol: info.Protocol, Version: info.Version, Started: info.Started}
	}
	return info
}

// Ping fails unless the loop is running.
func (a *Access) Ping() error {
	if !a.b.doAndWait(func() {}) {
		return lease.ErrStopping
	}
	return nil
}

// note logs what the user does. It logs nothing on a broker that has only its owner.
func (a *Access) note(format string, args ...any) {
	if a.caller.Name != "" || a.b.users.any() {
		message := fmt.Sprintf("user %s %s", cmp.Or(a.caller.Name, lease.OwnerName), fmt.Sprintf(format, args...))
		if a.caller.Only != 0 {
			message = "somebody with a link from " + message
		}
		a.b.log.Event(protocol.Event{Time: time.Now(), Event: "note", User: a.caller.Name, Message: text.Safe(message)})
	}
}

// sees reports whether the user may be told of an event.
func (a *Access) sees(e protocol.Event) bool {
	return a.caller.Sees(e.User) || a.caller.Only != 0 && e.Lease == int64(a.caller.Only) || e.Event == protocol.EventStopping
}

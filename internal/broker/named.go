package broker

import (
	"context"
	"os"

	"github.com/offstage-dev/offstage/internal/lease"
	"github.com/offstage-dev/offstage/protocol"
)

// Named returns the id of the lease that has, or last had, a name.
func (a *Access) Named(name string) (lease.ID, error) {
	found := make(chan lease.ID, 1)
	if err := a.b.consult(func() error { id, err := a.b.machine.Named(a.caller, name); found <- id; return err }); err != nil {
		return 0, err
	}
	return <-found, nil
}

// LogOf returns the path of a lease's log, and reports whether more may be written to it. The lease may have ended.
func (a *Access) LogOf(ctx context.Context, id lease.ID) (path string, live bool, err error) {
	defer a.use(id, false)()
	l, err := a.call(ctx, func(t lease.Ticket) lease.Event { return lease.Inspect{Ticket: t, Lease: id} })
	path = a.b.folders.log(id)
	if _, missing := os.Stat(path); missing == nil || err == nil && l.Log {
		return path, err == nil, nil
	} else if err == nil {
		err = protocol.Errorf(protocol.BadRequest, "lease %d has no log: only the output of run --detach and exec --detach is kept", id)
	}
	return "", false, err
}

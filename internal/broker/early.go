package broker

import (
	"context"
	"time"

	"github.com/offstage-dev/offstage/internal/desktop"
	"github.com/offstage-dev/offstage/internal/lease"
	"github.com/offstage-dev/offstage/protocol"
)

// desktopStart is the outcome of a desktop's start that was still in progress when the desktop was lent.
type desktopStart struct {
	done chan struct{}
	err  error // read it only once done is closed
}

func (b *Broker) followStart(name string, began time.Time, ready desktop.AwaitReady) {
	start := &desktopStart{done: make(chan struct{})}
	b.starts.Store(name, start)
	b.workers.Go(func() {
		defer close(start.done)
		ctx, cancel := context.WithDeadline(b.ctx, began.Add(b.opts.Rules.StartTimeout))
		defer cancel()
		if err := ready(ctx); b.ctx.Err() != nil {
			start.err = lease.ErrStopping // the desktop may still start, for the next broker to adopt
		} else if err = b.prepared(name, began, nil, err).Err; err != nil {
			start.err = protocol.Errorf(protocol.Desktop, "%v", err)
		}
	})
}

// AwaitDesktop blocks until a lease's desktop is ready. If the desktop has failed to start, the error says why.
func (a *Access) AwaitDesktop(ctx context.Context, id lease.ID) error {
	l, err := a.call(ctx, func(t lease.Ticket) lease.Event { return lease.Inspect{Ticket: t, Lease: id} })
	if err != nil || !l.Starting {
		return err
	}
	stored, _ := a.b.starts.Load(l.Desktop)
	start := stored.(*desktopStart)
	select {
	case <-start.done:
		return start.err
	case <-ctx.Done():
		return ctx.Err()
	}
}

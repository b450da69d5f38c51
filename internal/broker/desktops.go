package broker

import (
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"time"

	"github.com/offstage-dev/offstage/internal/desktop"
	"github.com/offstage-dev/offstage/internal/lease"
	"github.com/offstage-dev/offstage/internal/port"
	"github.com/offstage-dev/offstage/protocol"
)

// clearPatience bounds the clearing of a dirty desktop.
const clearPatience = 10 * time.Second

func (b *Broker) adoptDesktops() (adopted []lease.FoundDesktop, err error) {
	var names []string
	for n := 1; n <= b.opts.Rules.Max; n++ {
		names = append(names, fmt.Sprint(b.opts.Rules.Prefix, n))
	}
	var found []desktop.Found
	b.desktops, found, err = desktop.Open(desktop.Options{
		Dir:      filepath.Join(b.opts.Paths.Runtime, "desktops"),
		Names:    names,
		Slots:    true,
		XvfbPath: b.opts.XvfbPath,
		Lost:     func(name string, cause error) { b.post(lease.DesktopLost{Name: name, Err: cause}) },
	})
	for _, f := range found {
		adopted = append(adopted, lease.FoundDesktop{Name: f.Name, Spec: lease.Spec(f.Spec)})
	}
	return adopted, err
}

func (b *Broker) prepareDesktop(e lease.PrepareDesktop) lease.Event {
	ctx, cancel := context.WithTimeout(b.ctx, b.opts.Rules.StartTimeout)
	defer cancel()
	began := time.Now()
	env, err := b.desktops.Prepare(ctx, e.Name, desktop.Spec(e.Spec))
	switch {
	case errors.Is(err, desktop.ErrDirty):
		return lease.DesktopPrepared{Name: e.Name, Dirty: true}
	case errors.Is(err, desktop.ErrUnsupported):
		err = protocol.Errorf(protocol.Unsupported, "%v", err)
	case errors.Is(err, context.DeadlineExceeded):
		err = fmt.Errorf("the desktop was not ready within %s (--start-timeout)", b.opts.Rules.StartTimeout)
	}
	b.opts.Meter.Started("desktop", time.Since(began), err)
	return lease.DesktopPrepared{Name: e.Name, Env: env, Err: err}
}

func (b *Broker) awaitEmpty(name string) lease.Event {
	if err := b.desktops.AwaitEmpty(b.ctx, name); err != nil {
		// The machine will look again. Don't let a lasting fault make that a spin.
		select {
		case <-time.After(time.Second):
		case <-b.ctx.Done():
		}
	}
	return lease.DesktopEmptied{Name: name}
}

func (b *Broker) clearDesktop(name string) lease.Event {
	ctx, cancel := context.WithTimeout(b.ctx, clearPatience)
	defer cancel()
	return lease.DesktopCleared{Name: name, Err: b.desktops.Clear(ctx, name)}
}

func (b *Broker) dropDesktop(name string) {
	err := b.desktops.AwaitEmpty(b.ctx, name)
	if err == nil {
		err = b.desktops.Remove(b.ctx, name)
	}
	if err != nil && b.ctx.Err() == nil {
		b.log.Printf("cannot end desktop %s: %v", name, err)
	}
}

func probe(e lease.Probe) lease.Event {
	result := lease.Probed{Lease: e.Lease}
	for _, number := range e.Ports {
		free, err := port.Free(number)
		if err != nil {
			return lease.Probed{Lease: e.Lease, Err: err}
		}
		if !free {
			result.Busy = append(result.Busy, number)
		}
	}
	return result
}

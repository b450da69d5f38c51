package broker

import (
	"context"
	"errors"
	"fmt"
	"net"
	"slices"
	"time"

	"github.com/offstage-dev/offstage/internal/desktop"
	"github.com/offstage-dev/offstage/internal/desktop/drive"
	"github.com/offstage-dev/offstage/internal/desktop/picture"
	"github.com/offstage-dev/offstage/internal/lease"
	"github.com/offstage-dev/offstage/internal/shim"
	"github.com/offstage-dev/offstage/internal/system/port"
	"github.com/offstage-dev/offstage/internal/system/proc"
	"github.com/offstage-dev/offstage/protocol"
)

// clearTimeout limits the time spent clearing a dirty desktop.
const clearTimeout = 10 * time.Second

// Desktops is what the broker needs from a [desktop.Pool], which documents the methods. The loop calls Settle and
// Keep, so they must not block.
type Desktops interface {
	Settle()
	Prepare(ctx context.Context, name string, spec desktop.Spec) (env map[string]string, err error)
	PrepareEarly(ctx context.Context, name string, spec desktop.Spec) (env map[string]string, ready desktop.AwaitReady, err error)
	Check(ctx context.Context, name string) (fit bool)
	Keep(name string, holders []proc.ID, until time.Time)
	Windows(ctx context.Context, name string) (int, error)
	AwaitEmpty(ctx context.Context, name string) error
	Clear(ctx context.Context, name string) error
	Remove(ctx context.Context, name string) error
	Picture(ctx context.Context, name string, width int) ([]byte, error)
	Film(ctx context.Context, name string, film picture.Film) error
	Log(ctx context.Context, name string, query proc.OutputQuery) (proc.Excerpt, error)
	Share(ctx context.Context, name string) (net.Conn, error)
	Controls(ctx context.Context, name string) (drive.Controls, error)
	Retire(ctx context.Context, force bool) (remaining []string)
	Close()
}

// DesktopOpener creates a broker's Desktops, and returns the desktops that an earlier broker left running. The broker
// fills in the options that it knows, and the opener adds any others, such as the X server's path. The broker
// closes a Desktops that is not nil, even if it came with an error.
type DesktopOpener func(desktop.Options) (Desktops, []desktop.Found, error)

func (b *Broker) adoptDesktops() (adopted []lease.FoundDesktop, err error) {
	var names []string
	for n := 1; n <= b.opts.Rules.Max; n++ {
		names = append(names, fmt.Sprint(b.opts.Rules.Prefix, n))
	}
	var found []desktop.Found
	b.desktops, found, err = b.opts.Desktops(desktop.Options{
		Registry: shim.RegistryOf(b.opts.Paths, shim.Desktops),
		Logf:     b.log.Printf,
		Names:    names,
		Slots:    true,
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
	if e.Early {
		env, ready, err := b.desktops.PrepareEarly(ctx, e.Name, desktop.Spec(e.Spec))
		if ready != nil {
			b.followStart(e.Name, began, ready)
			return lease.DesktopPrepared{Name: e.Name, Env: env, Starting: true}
		}
		return b.prepared(e.Name, began, env, err)
	}
	env, err := b.desktops.Prepare(ctx, e.Name, desktop.Spec(e.Spec))
	if e.Clear && errors.Is(err, desktop.ErrDirty) && b.clearDesktop(e.Name).Err == nil {
		env, err = b.desktops.Prepare(ctx, e.Name, desktop.Spec(e.Spec))
	}
	return b.prepared(e.Name, began, env, err)
}

// prepared measures a desktop's start or scrub, and converts its result to an event.
func (b *Broker) prepared(name string, began time.Time, env map[string]string, err error) lease.DesktopPrepared {
	switch {
	case errors.Is(err, desktop.ErrDirty):
		return lease.DesktopPrepared{Name: name, Dirty: true}
	case errors.Is(err, desktop.ErrUnsupported):
		err = protocol.Errorf(protocol.Unsupported, "%v", err)
	case errors.Is(err, context.DeadlineExceeded):
		err = fmt.Errorf("the desktop was not ready within %s (--start-timeout)", b.opts.Rules.StartTimeout)
	}
	b.opts.Meter.Started("desktop", time.Since(began), err)
	return lease.DesktopPrepared{Name: name, Env: env, Err: err}
}

func (b *Broker) awaitEmpty(name string) lease.Event {
	if err := b.desktops.AwaitEmpty(b.ctx, name); err != nil {
		// The machine will check the desktop again. Pause, so that a persistent error does not cause a busy loop.
		select {
		case <-time.After(time.Second):
		case <-b.ctx.Done():
		}
	}
	return lease.DesktopEmptied{Name: name}
}

func (b *Broker) clearDesktop(name string) lease.DesktopCleared {
	ctx, cancel := context.WithTimeout(b.ctx, clearTimeout)
	defer cancel()
	return lease.DesktopCleared{Name: name, Err: b.desktops.Clear(ctx, name)}
}

func (b *Broker) stopDesktop(name string) lease.Event {
	if err := b.desktops.Remove(b.ctx, name); err != nil {
		b.log.Printf("cannot end desktop %s: %v", name, err)
	}
	return lease.DesktopStopped{Name: name}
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
		isFree := port.Free
		if slices.Contains(e.Returning, number) {
			isFree = port.Reusable
		}
		free, err := isFree(number)
		if err != nil {
			return lease.Probed{Lease: e.Lease, Err: err}
		}
		if !free {
			result.Busy = append(result.Busy, number)
		}
	}
	return result
}

package broker

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"time"

	"github.com/offstage-dev/offstage/internal/browser"
	"github.com/offstage-dev/offstage/internal/lease"
	"github.com/offstage-dev/offstage/internal/shim/control"
	"github.com/offstage-dev/offstage/protocol"
)

// allocatorTimeout limits the time for one stop or listing.
const allocatorTimeout = time.Minute

// errStartFailed is the cause given when a start is aborted because it failed, rather than because it is no
// longer wanted.
var errStartFailed = errors.New("the browser did not start")

// launch is a start in flight.
type launch struct {
	abort    context.CancelCauseFunc
	done     chan struct{}
	handle   browser.Handle // read it only once done is closed
	stopping bool
}

func toSurface(r lease.SurfaceRecord) browser.Surface {
	s := browser.Surface{ID: string(r.ID), Profile: r.Profile, CopyOf: r.CopyOf, Spec: r.Spec, Untidy: r.Untidy, Private: lease.IsPrivate(r.Profile)}
	_ = json.Unmarshal([]byte(r.Handle), &s.Handle) // the handle is empty until the browser has started
	return s
}

func encodeHandle(h browser.Handle) string {
	text, _ := json.Marshal(h)
	return string(text)
}

func (b *Broker) openAllocator(stored []lease.SurfaceRecord) error {
	host := browser.Host{
		Logf: b.log.Printf,
		Died: func(id string, cause error) {
			go b.post(lease.SurfaceDied{Surface: lease.SurfaceID(id), Err: cause, Interrupted: control.Interrupted(cause)})
		},
	}
	for _, r := range stored {
		if !r.Foreign(b.opts.Rules.Allocator) {
			host.Known = append(host.Known, toSurface(r))
		}
	}
	allocator, err := b.opts.Allocator(host)
	if err == nil {
		b.allocator = allocator
	}
	return err
}

// CheckSuccessor returns an error if a broker with the given allocator must not replace this one.
func (b *Broker) CheckSuccessor(allocator string) error {
	return b.consult(func() error { return b.machine.CheckSuccessor(allocator) })
}

func (b *Broker) startSurface(e lease.StartSurface) {
	r, s := e.Surface, toSurface(e.Surface)
	s.Logins = e.Logins
	ctx, abort := context.WithCancelCause(b.ctx)
	l := &launch{abort: abort, done: make(chan struct{})}
	b.launches[r.ID] = l
	b.workers.Go(func() {
		defer abort(nil)
		// A browser that was started and not stored would be an orphan after a crash.
		err := b.journal.sync(ctx)
		if err != nil {
			err = protocol.Errorf(protocol.Unavailable, "%v", err)
		} else {
			l.handle, err = b.launch(ctx, s)
		}
		var warning string
		if err == nil {
			s.Handle = l.handle
			warning = b.opts.Driver(s.Spec).Warning(ctx, s)
		}
		close(l.done)
		if b.ctx.Err() == nil {
			b.do(func() {
				if !l.stopping {
					delete(b.launches, r.ID)
				}
				b.step(lease.SurfaceStarted{
					Surface: r.ID, Handle: encodeHandle(l.handle), Warning: warning, Err: err, Interrupted: errors.Is(err, browser.ErrInterrupted),
				})
			})
		}
	})
}

// launch starts a browser. It gives up early if the browser, its shim or its desktop is frozen.
func (b *Broker) launch(ctx context.Context, s browser.Surface) (browser.Handle, error) {
	began, started := time.Now(), false
	_, checks := b.allocator.(browser.Checker)
	handle, err := control.UnlessFrozen(ctx, func() error { return b.frozen(s.ID) }, func(ctx context.Context) (browser.Handle, error) {
		handle, err := b.allocator.Start(ctx, s)
		if started = err == nil; !started {
			return handle, err
		}
		s.Handle = handle
		return b.opts.Driver(s.Spec).FinishStart(ctx, s)
	})
	// A local browser has answered by the time that Start returns, so a later failure means that something happened to it.
	if err != nil && checks && (started || errors.Is(err, control.ErrFrozen)) && !errors.Is(err, browser.ErrInterrupted) {
		err = fmt.Errorf("%w: %w", browser.ErrInterrupted, err)
	}
	b.opts.Meter.Started("browser", time.Since(began), cmp.Or(context.Cause(ctx), err))
	return handle, err
}

func (b *Broker) stopSurface(e lease.StopSurface) {
	r, task := e.Surface, b.tasks[e.Surface.ID]
	l := b.launches[r.ID]
	if l != nil {
		l.stopping = true // keep the launch, because every attempt to stop needs its handle
		if r.Reason == lease.ReasonSurfaceFailed {
			l.abort(errStartFailed)
		}
		l.abort(nil)
	}
	b.workers.Go(func() {
		s := toSurface(r)
		if l != nil {
			<-l.done
			s.Handle = l.handle
		}
		if r.Untidy && task != nil {
			<-task // two tidies would close each other's fresh tab
		}
		if b.journal.awaitOwnership(b.ctx) != nil {
			return
		}
		ctx, cancel := context.WithTimeout(b.ctx, allocatorTimeout)
		defer cancel()
		err := b.allocator.Stop(ctx, s)
		if b.ctx.Err() == nil {
			b.do(func() {
				if err == nil {
					delete(b.launches, r.ID)
				}
				b.step(lease.SurfaceStopped{Surface: r.ID, Err: err})
			})
		}
	})
}

func (b *Broker) listSurfaces() lease.Event {
	ctx, cancel := context.WithTimeout(b.ctx, allocatorTimeout)
	defer cancel()
	all, err := b.allocator.List(ctx)
	listed := lease.SurfacesListed{Err: err}
	for _, s := range all {
		listed.Surfaces = append(listed.Surfaces, lease.SurfaceRecord{ID: lease.SurfaceID(s.ID), Profile: s.Profile, Handle: encodeHandle(s.Handle)})
	}
	return listed
}

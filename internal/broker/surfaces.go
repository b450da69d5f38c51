package broker

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"time"

	"github.com/offstage-dev/offstage/internal/browser"
	"github.com/offstage-dev/offstage/internal/browser/devtools"
	"github.com/offstage-dev/offstage/internal/lease"
	"github.com/offstage-dev/offstage/protocol"
)

const (
	// tendPatience is how long a browser has for one try at a check or a tidy.
	tendPatience = 5 * time.Second
	// allocatorPatience bounds one stop or listing.
	allocatorPatience = time.Minute
)

// errStartFailed tells a start that was given up on from one that was called off.
var errStartFailed = errors.New("the browser did not start")

// launch is a start in flight.
type launch struct {
	abort    context.CancelCauseFunc
	done     chan struct{}
	handle   browser.Handle // read it only once done is closed
	stopping bool
}

func toSurface(r lease.SurfaceRecord) browser.Surface {
	s := browser.Surface{ID: string(r.ID), Profile: r.Profile, CopyOf: r.CopyOf, Headless: r.Headless, Untidy: r.Untidy}
	_ = json.Unmarshal([]byte(r.Handle), &s.Handle) // there is none until it has started
	return s
}

func spell(h browser.Handle) string {
	text, _ := json.Marshal(h)
	return string(text)
}

func (b *Broker) openAllocator(stored []lease.SurfaceRecord) error {
	host := browser.Host{
		Logf: b.log.Printf,
		Died: func(id string, cause error) { go b.post(lease.SurfaceDied{Surface: lease.SurfaceID(id), Err: cause}) },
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

// CheckSuccessor says why a broker with that allocator must not replace this one.
func (b *Broker) CheckSuccessor(allocator string) error {
	return b.consult(func() error { return b.machine.CheckSuccessor(allocator) })
}

func (b *Broker) startSurface(r lease.SurfaceRecord) {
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
			l.handle, err = b.launch(ctx, toSurface(r))
		}
		close(l.done)
		if b.ctx.Err() == nil {
			b.do(func() {
				if !l.stopping {
					delete(b.launches, r.ID)
				}
				b.step(lease.SurfaceStarted{Surface: r.ID, Handle: spell(l.handle), Err: err})
			})
		}
	})
}

func (b *Broker) launch(ctx context.Context, s browser.Surface) (browser.Handle, error) {
	began := time.Now()
	handle, err := b.allocator.Start(ctx, s)
	if err == nil {
		handle.Socket, err = devtools.SocketURL(ctx, handle.Address())
	}
	b.opts.Meter.Started("browser", time.Since(began), cmp.Or(context.Cause(ctx), err))
	return handle, err
}

func (b *Broker) stopSurface(e lease.StopSurface) {
	if e.CutOff != 0 {
		b.opts.Gateway.Close(e.CutOff, "the lease was taken back")
	}
	r, chore := e.Surface, b.lastChore
	l := b.launches[r.ID]
	if l != nil {
		l.stopping = true // every try at the stop needs what the start came to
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
		if r.Untidy && chore != nil {
			<-chore // two tidies would close each other's fresh tab
		}
		if b.journal.awaitOwnership(b.ctx) != nil {
			return
		}
		ctx, cancel := context.WithTimeout(b.ctx, allocatorPatience)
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

// tend gives a chore two tries, so that one slow moment does not cost a browser.
func (b *Broker) tend(r lease.SurfaceRecord, chore func(*devtools.Conn, context.Context) error) {
	done := make(chan struct{})
	b.lastChore = done
	b.background(func() lease.Event {
		defer close(done)
		err := b.journal.awaitOwnership(b.ctx)
		if err != nil {
			return nil
		}
		for range 2 {
			ctx, cancel := context.WithTimeout(b.ctx, tendPatience)
			err = devtools.With(ctx, toSurface(r).Address(), chore)
			if cancel(); err == nil {
				break
			}
		}
		return lease.SurfaceTended{Surface: r.ID, Err: err}
	})
}

func (b *Broker) listSurfaces() lease.Event {
	ctx, cancel := context.WithTimeout(b.ctx, allocatorPatience)
	defer cancel()
	all, err := b.allocator.List(ctx)
	listed := lease.SurfacesListed{Err: err}
	for _, s := range all {
		listed.Surfaces = append(listed.Surfaces, lease.SurfaceRecord{ID: lease.SurfaceID(s.ID), Profile: s.Profile, Handle: spell(s.Handle)})
	}
	return listed
}

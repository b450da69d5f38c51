package broker

import (
	"context"
	"time"

	"github.com/offstage-dev/offstage/internal/browser"
	"github.com/offstage-dev/offstage/internal/lease"
	"github.com/offstage-dev/offstage/internal/shim/control"
)

const (
	// maintenanceTimeout is how long a browser has for a check or a tidy. A tidy starts processes and may open a window,
	// which takes many seconds on a busy machine, and starting another browser there would take longer still.
	maintenanceTimeout = 30 * time.Second
	// blindCheckTimeout replaces it for a check if the allocator cannot tell a frozen browser from a slow one.
	blindCheckTimeout = 10 * time.Second
	// saveTimeout is the longest that a release waits for a browser to save its cookies.
	saveTimeout = 4 * time.Second
	// recoverTimeout limits the work on a retained browser before it is lent. It allows for all of the driver's
	// attempts to repair a tab.
	recoverTimeout = time.Minute
)

// checkSurface verifies that a browser answers before it is lent. A retained browser is not tidied when its
// lease ends, so checkSurface also resets it for the next holder.
func (b *Broker) checkSurface(e lease.CheckSurface) {
	s := toSurface(e.Surface)
	timeout := maintenanceTimeout
	if _, checks := b.allocator.(browser.Checker); !checks {
		timeout = blindCheckTimeout
	}
	b.maintain(e.Surface.ID, func() error {
		err := b.tryTwice(s, timeout, func(ctx context.Context) error { return b.opts.Driver(s.Spec).Check(ctx, s) })
		if err == nil && e.Surface.Retained {
			b.recoverRetained(s)
		}
		return err
	})
}

// tidySurface clears away what a holder left in a browser.
func (b *Broker) tidySurface(e lease.TidySurface) {
	s := toSurface(e.Surface)
	b.maintain(e.Surface.ID, func() error {
		return b.tryTwice(s, maintenanceTimeout, func(ctx context.Context) error { return b.opts.Driver(s.Spec).Reset(ctx, s, b.resetOptions(s)) })
	})
}

// recoverRetained repairs a retained browser's unresponsive tabs and resets it for the next holder. It only logs
// a failure, because failing the check would stop the browser and lose its login.
func (b *Broker) recoverRetained(s browser.Surface) {
	ctx, cancel := context.WithTimeout(b.ctx, recoverTimeout)
	defer cancel()
	repairs, err := b.opts.Driver(s.Spec).Recover(ctx, s, b.resetOptions(s))
	for _, repair := range repairs {
		b.log.Printf("browser %s: %s", s.ID, repair)
	}
	if err != nil && b.ctx.Err() == nil {
		b.log.Printf("browser %s is retained, and could not be fully reset for its next holder: %v", s.ID, err)
	}
}

func (b *Broker) resetOptions(s browser.Surface) browser.ResetOptions {
	if b.opts.Rules.Fixed { // a fixed browser's windows and clipboard belong to its owner
		return browser.ResetOptions{}
	}
	isolator, ok := b.allocator.(browser.ClipboardIsolator)
	return browser.ResetOptions{Layout: true, Clipboard: ok && isolator.HasOwnClipboard(s)}
}

// saveCookies returns a channel that is closed when the cookies are on disk, or the browser has failed to say so in time.
func (b *Broker) saveCookies(r lease.SurfaceRecord) <-chan struct{} {
	ctx, cancel := context.WithTimeout(b.ctx, saveTimeout)
	b.afterTasks(r.ID, func() lease.Event {
		defer cancel()
		if err := b.opts.Driver(r.Spec).SaveCookies(ctx, toSurface(r)); err != nil && b.ctx.Err() == nil {
			b.log.Printf("browser %s did not confirm that it has saved its cookies: %v", r.ID, err)
		}
		return nil
	})
	return ctx.Done()
}

// maintain runs a check or a tidy outside the loop, and reports its result to the machine.
func (b *Broker) maintain(id lease.SurfaceID, task func() error) {
	b.afterTasks(id, func() lease.Event {
		if b.journal.awaitOwnership(b.ctx) != nil {
			return nil
		}
		err := b.frozen(string(id))
		if err == nil {
			err = task()
		}
		return lease.SurfaceMaintained{Surface: id, Err: err}
	})
}

// frozen returns an error if the allocator can see that a browser, its shim or its desktop is frozen.
func (b *Broker) frozen(surface string) error {
	if checker, ok := b.allocator.(browser.Checker); ok {
		return checker.Frozen(surface)
	}
	return nil
}

// afterTasks runs work in the background once the earlier work on the same browser has finished, so that neither
// closes the other's tabs.
func (b *Broker) afterTasks(id lease.SurfaceID, work func() lease.Event) {
	earlier, done := b.tasks[id], make(chan struct{})
	b.tasks[id] = done
	b.background(func() lease.Event {
		if earlier != nil {
			<-earlier
		}
		event := work()
		close(done)
		b.do(func() {
			if b.tasks[id] == done {
				delete(b.tasks, id)
			}
		})
		return event
	})
}

// tryTwice runs a task, and retries it once if it fails with time to spare. It does not interrupt a slow attempt, because
// that would discard the work done so far, but it gives up early if the browser freezes.
func (b *Broker) tryTwice(s browser.Surface, timeout time.Duration, task func(context.Context) error) error {
	ctx, cancel := context.WithTimeout(b.ctx, timeout)
	defer cancel()
	_, err := control.UnlessFrozen(ctx, func() error { return b.frozen(s.ID) }, func(ctx context.Context) (_ control.None, err error) {
		if err = task(ctx); err != nil && ctx.Err() == nil {
			err = task(ctx)
		}
		return control.None{}, err
	})
	return err
}

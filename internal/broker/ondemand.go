package broker

import (
	"context"
	"time"

	"github.com/offstage-dev/offstage/internal/browser"
	"github.com/offstage-dev/offstage/internal/lease"
)

// reopenTimeout is the longest that a connection waits for a parked browser's tabs to be opened again.
const reopenTimeout = 10 * time.Second

// use tells the machine that a lease is in use, until the returned function is called.
func (a *Access) use(id lease.ID, ofBrowser bool) (done func()) {
	a.b.post(lease.As{Caller: a.caller, Event: lease.Use{Lease: id, Browser: ofBrowser}})
	return func() {
		a.b.post(lease.As{Caller: a.caller, Event: lease.Use{Lease: id, Browser: ofBrowser, Done: true}})
	}
}

// UseBrowser keeps a lease's browser from being parked until done is called. If it is parked, UseBrowser first waits
// for it to come back.
func (a *Access) UseBrowser(ctx context.Context, id lease.ID) (done func(), err error) {
	done = a.use(id, true)
	p := a.ask(func(t lease.Ticket) lease.Event { return lease.Connect{Ticket: t, Lease: id} })
	if _, err = p.await(ctx); err != nil {
		p.Cancel() // if ctx has ended, the request is still in the queue
		done()
		return nil, a.concealHolders(err)
	}
	reopened := make(chan (<-chan struct{}), 1)
	if a.b.doAndWait(func() { reopened <- a.b.reopening[id] }) {
		if pending := <-reopened; pending != nil {
			<-pending
		}
	}
	return done, nil
}

func (b *Broker) unpark(e lease.Unpark) {
	s := toSurface(e.Surface)
	b.opts.Gateway.Switch(e.Lease, s.Handle, "")
	ctx, cancel := context.WithTimeout(b.ctx, reopenTimeout)
	b.reopening[e.Lease], b.unparked[e.Lease] = ctx.Done(), time.Now()
	b.afterTasks(e.Surface.ID, func() lease.Event {
		defer cancel()
		b.redirectDownloads(e.Lease, e.Surface)
		if len(e.Tabs) == 0 {
			return nil
		}
		if err := b.opts.Driver(s.Spec).OpenTabs(ctx, s, e.Tabs); err != nil && b.ctx.Err() == nil {
			b.log.Printf("the tabs of lease %d were not all opened again: %v", e.Lease, err)
		}
		return nil
	})
}

func (b *Broker) saveState(e lease.SaveState) {
	s := toSurface(e.Surface)
	b.afterTasks(e.Surface.ID, func() lease.Event {
		ctx, cancel := context.WithTimeout(b.ctx, saveTimeout)
		defer cancel()
		saved, driver := lease.StateSaved{Lease: e.Lease, Surface: e.Surface.ID}, b.opts.Driver(s.Spec)
		if saved.Tabs, saved.Err = driver.ListTabs(ctx, s); saved.Err == nil {
			_ = driver.SaveCookies(ctx, s) // it will also save them when it closes
		}
		if watcher, ok := b.allocator.(browser.DownloadWatcher); ok {
			saved.Downloading = watcher.Downloading(s.ID)
		}
		return saved
	})
}

func (b *Broker) listProfiles() lease.Event {
	var listed lease.ProfilesListed
	if profiles, ok := b.allocator.(browser.Profiles); ok {
		ctx, cancel := context.WithTimeout(b.ctx, allocatorTimeout)
		defer cancel()
		all, _ := profiles.ListProfiles(ctx) // the next broker will try again
		for _, p := range all {
			listed.Names = append(listed.Names, p.Name)
		}
	}
	return listed
}

// eraseProfile carries on while the broker closes, so that a stop leaves no lease's data behind.
func (b *Broker) eraseProfile(name string) {
	profiles, ok := b.allocator.(browser.Profiles)
	if !ok {
		return
	}
	b.workers.Go(func() {
		ctx, cancel := context.WithTimeout(context.WithoutCancel(b.ctx), allocatorTimeout)
		defer cancel()
		err := b.journal.sync(ctx) // until the lease's end is stored, another broker could restore it
		if err == nil {
			_, err = profiles.RemoveProfile(ctx, name)
		}
		if err != nil {
			b.log.Printf("cannot erase the data of a browser that was lent on demand; the next broker will try again: %v", err)
		}
	})
}

// Package broker runs the single loop that sends events to the lease machine and carries out its effects.
// Nothing slow runs in the loop: an effect that could block gets a goroutine, and its result comes back as an
// event.
package broker

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	"github.com/offstage-dev/offstage/internal/broker/logfile"
	"github.com/offstage-dev/offstage/internal/browser"
	"github.com/offstage-dev/offstage/internal/browser/spec"
	"github.com/offstage-dev/offstage/internal/lease"
	"github.com/offstage-dev/offstage/internal/system/home"
	"github.com/offstage-dev/offstage/internal/system/proc"
	"github.com/offstage-dev/offstage/protocol"
)

// Store keeps what the machine writes.
type Store interface {
	Load(context.Context) (lease.Stored, error)
	// Commit stores all of the writes, or none.
	Commit(context.Context, []lease.Write) error
}

// Options are a Broker's parts and settings.
type Options struct {
	Rules lease.Config
	Paths home.Paths
	Store Store
	// Shared means that a broker on another machine could take over the store.
	Shared bool
	Log    *logfile.Log
	// Desktops opens the pool that makes this broker's desktops. Rules.Scrubs must say whether that pool resets them.
	Desktops DesktopOpener
	// Allocator opens the allocator that starts this broker's browsers.
	Allocator browser.Opener
	// Driver returns the driver for browsers with the given specification.
	Driver  func(spec.Spec) browser.Driver
	Gateway Gateway
	Meter   Meter
	// Info describes the broker in status.
	Info protocol.BrokerInfo
}

// Broker lends slots, desktops, ports and browsers. It is safe for concurrent use.
type Broker struct {
	*Access   // the owner's
	users     users
	opts      Options
	log       *logfile.Log
	desktops  Desktops
	allocator browser.Allocator
	journal   *journal
	folders   folders
	snapshots snapshots
	branches  branches
	films     films
	opened    time.Time
	starts    sync.Map // the *desktopStart of each desktop that was lent early, by name

	ctx     context.Context // cancelled by Close
	cancel  context.CancelFunc
	inbox   chan func()
	workers sync.WaitGroup // counts the loop and the effects in flight

	occupancyChanged chan struct{}
	lastOccupancy    lease.Occupancy // used only by the loop

	// The remaining fields are used only by the loop.
	machine    *lease.Machine
	timer      *time.Timer
	lastTicket lease.Ticket
	tickets    map[lease.Ticket]chan<- lease.Reply
	lastConn   lease.ConnID
	sessions   map[lease.ConnID]*Session
	watchers   watchers
	processes  map[lease.Process]*proc.Process
	opening    map[lease.ID]<-chan struct{}
	reopening  map[lease.ID]<-chan struct{} // each is closed when the tabs of that lease's latest browser are open
	unparked   map[lease.ID]time.Time       // when each on-demand lease got its latest browser
	launches   map[lease.SurfaceID]*launch
	tasks      map[lease.SurfaceID]<-chan struct{} // each is closed when the latest work on that browser is over
	viewers    map[*Viewer]bool
	links      map[lease.ID]map[*Access]*Access // for each lease, what each user's link to it opens
	requests   map[lease.Ticket]request
	recent     []protocol.Event
}

// Open starts a broker, which adopts what an earlier one left running.
func Open(opts Options) (*Broker, error) {
	b := &Broker{
		opts:      opts,
		log:       opts.Log,
		folders:   folders{root: opts.Paths.State},
		snapshots: snapshots{next: map[*Access]*snapshot{}},
		inbox:     make(chan func(), 256),
		machine:   lease.New(opts.Rules),
		timer:     time.NewTimer(time.Hour),
		tickets:   map[lease.Ticket]chan<- lease.Reply{},
		sessions:  map[lease.ConnID]*Session{},
		watchers:  watchers{own: map[lease.ConnID]*feed{}},
		processes: map[lease.Process]*proc.Process{},
		opening:   map[lease.ID]<-chan struct{}{},
		reopening: map[lease.ID]<-chan struct{}{},
		unparked:  map[lease.ID]time.Time{},
		opened:    time.Now(),
		launches:  map[lease.SurfaceID]*launch{},
		tasks:     map[lease.SurfaceID]<-chan struct{}{},
		viewers:   map[*Viewer]bool{},
		links:     map[lease.ID]map[*Access]*Access{},
		requests:  map[lease.Ticket]request{},
	}
	b.Access, b.users = newAccess(b, lease.Caller{}), users{byName: map[string]*Access{}, byHash: map[string]*Access{}}
	b.occupancyChanged = make(chan struct{}, 1)
	b.ctx, b.cancel = context.WithCancel(context.Background())
	b.journal = newJournal(opts.Store, opts.Shared, b.storeChanged)
	if err := b.restore(); err != nil {
		b.Close()
		return nil, err
	}
	b.workers.Go(b.loop)
	return b, nil
}

func (b *Broker) restore() (err error) {
	var restore lease.Restore
	if restore.Stored, err = b.opts.Store.Load(b.ctx); err != nil {
		return fmt.Errorf("cannot read the stored leases: %w", err)
	}
	if restore.Alive, err = b.rewatch(restore.Leases); err != nil {
		return err
	}
	if restore.Desktops, err = b.adoptDesktops(); err != nil {
		return err
	}
	if err := b.openAllocator(restore.Surfaces); err != nil {
		return err
	}
	stale := b.folders.all()
	b.step(restore)
	b.desktops.Settle()
	for _, id := range stale {
		if b.opening[id] == nil {
			b.workers.Go(func() { b.removeFolder(id) })
		}
	}
	return nil
}

// Close shuts down only the broker. Commands, desktops and browsers keep running for the next broker to adopt.
func (b *Broker) Close() {
	b.cancel()
	if b.desktops != nil {
		b.desktops.Close()
	}
	b.workers.Wait()
	for id := range b.opening {
		b.opts.Gateway.Close(id, "the broker is restarting; connect again")
	}
	if b.allocator != nil {
		b.allocator.Close()
	}
	for _, p := range b.processes {
		_ = p.Close()
	}
	b.journal.close()
}

// Stop ends every lease and everything that the broker started. If ctx ends first, the error says what is left.
// The caller must still call Close. Stop leaves dirty desktops running unless force is set, and returns a
// sentence about each.
func (b *Broker) Stop(ctx context.Context, force bool) (remaining []string, err error) {
	_, err = b.call(ctx, func(t lease.Ticket) lease.Event { return lease.Shutdown{Ticket: t} })
	remaining = b.desktops.Retire(ctx, force)
	if err != nil && errors.Is(err, ctx.Err()) {
		err = b.consult(b.machine.Unfinished)
	}
	return remaining, err
}

// Ready reports whether the broker can store its state.
func (b *Broker) Ready() bool { return b.journal.problem() == nil }

func (b *Broker) storeChanged(err error) {
	if err != nil {
		b.log.Printf("%v", err)
	} else {
		b.log.Printf("the broker can store its state again")
	}
	if b.opts.Shared {
		b.post(lease.Outage{Err: err})
	}
}

func (b *Broker) loop() {
	for {
		b.noteOccupancy()
		select {
		case work := <-b.inbox:
			work()
		case <-b.timer.C:
			b.step(lease.Tick{})
		case <-b.ctx.Done():
			return
		}
	}
}

// do queues work to run in the loop, unless the broker closes first. The loop itself must not call do.
func (b *Broker) do(work func()) {
	select {
	case b.inbox <- work:
	case <-b.ctx.Done():
	}
}

// doAndWait is like do, but waits for work to finish. It returns false if the broker closes first.
func (b *Broker) doAndWait(work func()) bool {
	done := make(chan struct{})
	b.do(func() { work(); close(done) })
	select {
	case <-done:
		return true
	case <-b.ctx.Done():
		return false
	}
}

// consult runs question in the loop, where it may read the machine, and returns its result.
func (b *Broker) consult(question func() error) error {
	answer := make(chan error, 1)
	if !b.doAndWait(func() { answer <- question() }) {
		return lease.ErrStopping
	}
	return <-answer
}

func (b *Broker) post(event lease.Event) { b.do(func() { b.step(event) }) }

// background runs a slow effect in a goroutine, and sends its result to the machine.
func (b *Broker) background(effect func() lease.Event) {
	b.workers.Go(func() {
		// Drop the result if the broker is closing, because the closing may be what made the effect fail.
		if event := effect(); event != nil && b.ctx.Err() == nil {
			b.post(event)
		}
	})
}

func (b *Broker) step(event lease.Event) {
	b.meterRequest(event)
	out := b.machine.Step(time.Now(), event)
	b.journal.append(out.Writes)
	var cleanups []<-chan struct{}
	for _, effect := range out.Effects {
		switch e := effect.(type) {
		case lease.Reply:
			b.meterReply(e)
			b.reply(e, cleanups)
		case lease.Close:
			cleanups = append(cleanups, b.closeLease(e.Lease))
		case lease.SaveCookies:
			cleanups = append(cleanups, b.saveCookies(e.Surface))
		default:
			b.perform(effect)
		}
	}
	if out.Wake.IsZero() {
		b.timer.Stop()
	} else {
		b.timer.Reset(time.Until(out.Wake))
	}
}

func (b *Broker) perform(effect lease.Effect) {
	switch e := effect.(type) {
	case lease.Notice:
		b.notify(e)
	case lease.AllowUser:
		b.allowUser(e.User)
	case lease.DenyUser:
		b.denyUser(e.Name)
	case lease.Unwatch:
		b.unwatch(e.Process)
	case lease.EndTree:
		b.endTree(e.Shim)
	case lease.EndStrays:
		b.background(func() lease.Event { return b.endStrays(e) })
	case lease.Keep:
		b.keep(e)
	case lease.Probe:
		b.background(func() lease.Event { return probe(e) })
	case lease.Open:
		b.openLease(e)
	case lease.CutOff:
		b.opts.Gateway.Close(e.Lease, e.Why)
	case lease.EndViewers:
		b.endViewers(e)
	case lease.Suspend:
		b.opts.Gateway.Close(e.Lease, "the broker has lost its database; connect again")
	case lease.Park:
		b.opts.Gateway.Switch(e.Lease, browser.Handle{}, e.Why)
	case lease.Unpark:
		b.unpark(e)
	case lease.SaveState:
		b.saveState(e)
	case lease.ListProfiles:
		b.background(b.listProfiles)
	case lease.EraseProfile:
		b.eraseProfile(e.Name)
	case lease.PrepareDesktop:
		b.background(func() lease.Event { return b.prepareDesktop(e) })
	case lease.CheckDesktop:
		b.background(func() lease.Event { return lease.DesktopChecked{Name: e.Name, Fit: b.desktops.Check(b.ctx, e.Name)} })
	case lease.StopDesktop:
		b.background(func() lease.Event { return b.stopDesktop(e.Name) })
	case lease.AwaitEmpty:
		b.background(func() lease.Event { return b.awaitEmpty(e.Name) })
	case lease.ClearDesktop:
		b.background(func() lease.Event { return b.clearDesktop(e.Name) })
	case lease.DropDesktop:
		b.workers.Go(func() { b.dropDesktop(e.Name) })
	case lease.StartSurface:
		b.startSurface(e)
	case lease.CheckSurface:
		b.checkSurface(e)
	case lease.TidySurface:
		b.tidySurface(e)
	case lease.StopSurface:
		b.stopSurface(e)
	case lease.ListSurfaces:
		b.background(b.listSurfaces)
	default:
		panic(fmt.Sprintf("bug: the broker does not know %T", effect))
	}
}

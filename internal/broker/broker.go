// Package broker is the one loop that feeds the lease machine and carries out
// its effects. Nothing slow runs in the loop: an effect that could block gets a
// goroutine, and its result comes back as an event.
package broker

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	"github.com/offstage-dev/offstage/internal/browser"
	"github.com/offstage-dev/offstage/internal/browser/devtools"
	"github.com/offstage-dev/offstage/internal/desktop"
	"github.com/offstage-dev/offstage/internal/home"
	"github.com/offstage-dev/offstage/internal/lease"
	"github.com/offstage-dev/offstage/internal/logfile"
	"github.com/offstage-dev/offstage/internal/proc"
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
	// Shared says that a broker on another machine could take the store over.
	Shared   bool
	Log      *logfile.Log
	XvfbPath string
	// Allocator opens the one that starts this broker's browsers.
	Allocator browser.Opener
	Gateway   Gateway
	Meter     Meter
	// Info is what status says of the broker.
	Info protocol.BrokerInfo
}

// Broker lends slots, desktops, ports and browsers. It is safe for concurrent use.
type Broker struct {
	opts      Options
	log       *logfile.Log
	desktops  *desktop.Pool
	allocator browser.Allocator
	journal   *journal
	folders   folders

	ctx     context.Context // ends at Close
	cancel  context.CancelFunc
	inbox   chan func()
	workers sync.WaitGroup // the loop, and effects in flight

	// The rest belongs to the loop.
	machine    *lease.Machine
	timer      *time.Timer
	lastTicket lease.Ticket
	tickets    map[lease.Ticket]chan<- lease.Reply
	lastConn   lease.ConnID
	sessions   map[lease.ConnID]*Session
	watchers   map[*Watcher]bool
	processes  map[lease.Process]*proc.Process
	opening    map[lease.ID]<-chan struct{}
	launches   map[lease.SurfaceID]*launch
	lastChore  <-chan struct{} // closed when the latest check or tidy is over
	sights     map[*Sight]bool
	requests   map[lease.Ticket]request
	recent     []protocol.Event
}

// Open starts a broker, which adopts what an earlier one left running.
func Open(opts Options) (*Broker, error) {
	opts.Rules.Scrubs = desktop.Scrubs
	b := &Broker{
		opts:      opts,
		log:       opts.Log,
		folders:   folders{root: opts.Paths.State},
		inbox:     make(chan func(), 256),
		machine:   lease.New(opts.Rules),
		timer:     time.NewTimer(time.Hour),
		tickets:   map[lease.Ticket]chan<- lease.Reply{},
		sessions:  map[lease.ConnID]*Session{},
		watchers:  map[*Watcher]bool{},
		processes: map[lease.Process]*proc.Process{},
		opening:   map[lease.ID]<-chan struct{}{},
		launches:  map[lease.SurfaceID]*launch{},
		sights:    map[*Sight]bool{},
		requests:  map[lease.Ticket]request{},
	}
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
	for _, id := range stale {
		if b.opening[id] == nil {
			b.workers.Go(func() { b.removeFolder(id) })
		}
	}
	return nil
}

// Close ends the broker and nothing else: commands, desktops and browsers run on for the next one.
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

// Stop ends every lease and all that the broker started, or says what is left when ctx ends. Close must still follow.
func (b *Broker) Stop(ctx context.Context) error {
	_, err := b.call(ctx, func(t lease.Ticket) lease.Event { return lease.Shutdown{Ticket: t} })
	b.desktops.Retire(ctx)
	if err != nil && errors.Is(err, ctx.Err()) {
		return b.consult(b.machine.Unfinished)
	}
	return err
}

// Ping fails unless the loop is running.
func (b *Broker) Ping() error {
	if !b.doAndWait(func() {}) {
		return lease.ErrStopping
	}
	return nil
}

// Ready says whether the broker can store its state.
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

// do has the loop run work, unless the broker closes first. The loop itself must not call it.
func (b *Broker) do(work func()) {
	select {
	case b.inbox <- work:
	case <-b.ctx.Done():
	}
}

// doAndWait is do, and says whether work was run.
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

// consult has the loop put a question to the machine.
func (b *Broker) consult(question func() error) error {
	answer := make(chan error, 1)
	if !b.doAndWait(func() { answer <- question() }) {
		return lease.ErrStopping
	}
	return <-answer
}

func (b *Broker) post(event lease.Event) { b.do(func() { b.step(event) }) }

// background runs a slow effect, and feeds the machine its result.
func (b *Broker) background(effect func() lease.Event) {
	b.workers.Go(func() {
		// A failure that only our own closing caused is no news.
		if event := effect(); event != nil && b.ctx.Err() == nil {
			b.post(event)
		}
	})
}

func (b *Broker) step(event lease.Event) {
	b.meterRequest(event)
	out := b.machine.Step(time.Now(), event)
	b.journal.append(out.Writes)
	var removals []<-chan struct{}
	for _, effect := range out.Effects {
		switch e := effect.(type) {
		case lease.Reply:
			b.meterReply(e)
			b.reply(e, removals)
		case lease.Close:
			removals = append(removals, b.closeLease(e.Lease))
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
	case lease.Unwatch:
		b.unwatch(e.Process)
	case lease.EndTree:
		b.endTree(e.Shim)
	case lease.Keep:
		b.keep(e)
	case lease.Probe:
		b.background(func() lease.Event { return probe(e) })
	case lease.Open:
		b.openLease(e)
	case lease.Suspend:
		b.opts.Gateway.Close(e.Lease, "the broker has lost its database; connect again")
	case lease.PrepareDesktop:
		b.background(func() lease.Event { return b.prepareDesktop(e) })
	case lease.AwaitEmpty:
		b.background(func() lease.Event { return b.awaitEmpty(e.Name) })
	case lease.ClearDesktop:
		b.background(func() lease.Event { return b.clearDesktop(e.Name) })
	case lease.DropDesktop:
		b.workers.Go(func() { b.dropDesktop(e.Name) })
	case lease.StartSurface:
		b.startSurface(e.Surface)
	case lease.CheckSurface:
		b.tend(e.Surface, (*devtools.Conn).Check)
	case lease.TidySurface:
		b.tend(e.Surface, (*devtools.Conn).Tidy)
	case lease.StopSurface:
		b.stopSurface(e)
	case lease.ListSurfaces:
		b.background(b.listSurfaces)
	default:
		panic(fmt.Sprintf("bug: the broker does not know %T", effect))
	}
}

package broker_test

import (
	"context"
	"errors"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/offstage-dev/offstage/internal/broker"
	"github.com/offstage-dev/offstage/internal/broker/logfile"
	"github.com/offstage-dev/offstage/internal/browser"
	"github.com/offstage-dev/offstage/internal/browser/spec"
	"github.com/offstage-dev/offstage/internal/lease"
	"github.com/offstage-dev/offstage/internal/system/home"
	"github.com/offstage-dev/offstage/internal/testing/rig"
	"github.com/offstage-dev/offstage/internal/testing/sim"
	"github.com/offstage-dev/offstage/protocol"
)

const (
	startTimeout = 2 * time.Minute
	idleTTL      = 10 * time.Minute
)

// world is a broker whose parts are all fakes. It runs in a synctest bubble, so time passes only while every goroutine is
// blocked, and a goroutine that outlives the broker's Close fails the test.
type world struct {
	*broker.Broker
	*recorder
	t         *testing.T
	opts      broker.Options
	store     *fakeStore
	allocator *fakeAllocator
	desktops  *fakeDesktops
	gateway   *fakeGateway
	// client is a connection to the current broker.
	client *broker.Session
}

// run runs a test against a new broker, whose options each of configure may change first.
func run(t *testing.T, test func(*testing.T, *world), configure ...func(*broker.Options)) {
	t.Helper()
	synctest.Test(t, func(t *testing.T) {
		r, dir := &recorder{faults: map[string]func(context.Context) error{}}, t.TempDir()
		w := &world{
			t: t, recorder: r, store: &fakeStore{recorder: r, memory: sim.NewMemory()},
			allocator: &fakeAllocator{recorder: r}, desktops: &fakeDesktops{recorder: r}, gateway: &fakeGateway{recorder: r},
		}
		w.opts = broker.Options{
			Rules: lease.Config{
				Max: 3, Prefix: "d", Scrubs: true, Browsers: 3,
				IdleTTL: idleTTL, SweepInterval: 30 * time.Second, WaitTimeout: 5 * time.Minute, StartTimeout: startTimeout,
			},
			Paths: home.Paths{Runtime: dir, State: dir, Data: dir}, Log: &logfile.Log{}, Meter: fakeMeter{r},
			Store: w.store, Desktops: w.desktops.open, Gateway: w.gateway,
			Allocator: func(host browser.Host) (browser.Allocator, error) {
				w.allocator.host = host
				return w.allocator, nil
			},
			Driver: func(s spec.Spec) browser.Driver {
				if s.Headless {
					return fakeDriver{r, "driver"}
				}
				return fakeDriver{r, "headed"}
			},
		}
		for _, change := range configure {
			change(&w.opts)
		}
		w.open()
		t.Cleanup(w.close)
		test(t, w)
	})
}

func sharedStore(opts *broker.Options) { opts.Shared = true }

func (w *world) open() {
	w.t.Helper()
	var err error
	w.Broker, err = broker.Open(w.opts)
	rig.Check(w.t, err)
	w.client = w.Connect(0)
	synctest.Wait()
}

func (w *world) close() {
	if w.Broker != nil {
		w.Close()
		w.Broker = nil
	}
}

// fail makes the matching calls fail, until repair is called.
func (w *world) fail(prefix string) (repair func()) {
	return w.inject(prefix, func(context.Context) error { return errInjected })
}

// block makes the matching calls wait until their context ends, or resume is called.
func (w *world) block(prefix string) (resume func()) {
	resumed := make(chan struct{})
	remove := w.inject(prefix, func(ctx context.Context) error {
		select {
		case <-resumed:
			return nil
		case <-ctx.Done():
			return ctx.Err()
		}
	})
	resume = sync.OnceFunc(func() { remove(); close(resumed) })
	w.t.Cleanup(resume)
	return resume
}

// count returns the number of matching calls, once the broker has done all that it can without time passing.
func (w *world) count(prefix string) int {
	synctest.Wait()
	return len(w.matching(prefix))
}

func (w *world) running() int {
	synctest.Wait()
	return len(w.allocator.browsers())
}

func (w *world) status() protocol.Status {
	w.t.Helper()
	synctest.Wait()
	status, err := w.Status(w.t.Context())
	rig.Check(w.t, err)
	return status
}

func (w *world) stored() lease.Stored {
	w.t.Helper()
	stored, err := w.store.Load(w.t.Context())
	rig.Check(w.t, err)
	return stored
}

var (
	slotOnly    = protocol.LeaseRequest{Desktop: new(false)}
	withDesktop = protocol.LeaseRequest{}
)

// withBrowser asks for a headless browser, which is a throwaway if profile is "".
func withBrowser(profile string) protocol.LeaseRequest {
	return protocol.LeaseRequest{Browser: &protocol.BrowserRequest{Profile: profile, Headless: true}}
}

// take returns a lease that the client's connection keeps.
func (w *world) take(r protocol.LeaseRequest) protocol.Grant {
	w.t.Helper()
	grant, err := w.client.Lease(r).Grant(w.t.Context())
	rig.Check(w.t, err)
	return grant
}

// takeFor returns a lease that a TTL keeps. Unlike a lease that only a connection keeps, it is stored.
func (w *world) takeFor(r protocol.LeaseRequest, ttl time.Duration) protocol.Grant {
	w.t.Helper()
	timed, err := w.LeaseFor(w.t.Context(), r, ttl, "")
	rig.Check(w.t, err)
	return timed.Grant
}

func (w *world) release(g protocol.Grant) {
	w.t.Helper()
	rig.Check(w.t, w.client.Release(w.t.Context(), lease.ID(g.Lease)))
}

func (w *world) isLive(g protocol.Grant) bool {
	synctest.Wait()
	_, err := w.Inspect(w.t.Context(), lease.ID(g.Lease))
	return err == nil
}

// call is a call to the broker that runs in the background.
type call chan error

// start begins a call, and returns once the call has ended or is blocked.
func start(f func() error) call {
	c := make(call, 1)
	go func() { c <- f() }()
	synctest.Wait()
	return c
}

func (c call) answered() bool {
	synctest.Wait()
	return len(c) > 0
}

// ask begins a request for a lease that a TTL keeps for an hour.
func (w *world) ask(r protocol.LeaseRequest) call {
	b := w.Broker
	return start(func() error {
		_, err := b.LeaseFor(w.t.Context(), r, time.Hour, "")
		return err
	})
}

func refused(t *testing.T, err error, code protocol.Code, pattern string) {
	t.Helper()
	refusal, ok := errors.AsType[*protocol.Error](err)
	if !ok || refusal.Code != code {
		t.Fatalf("got %v, want a refusal with the code %s", err, code)
	}
	rig.Match(t, refusal.Message, pattern)
}

func timeOf(f func()) time.Duration {
	began := time.Now()
	f()
	return time.Since(began)
}

package run

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"sync/atomic"
	"time"

	"github.com/offstage-dev/offstage/client"
	"github.com/offstage-dev/offstage/internal/system/proc"
	"github.com/offstage-dev/offstage/protocol"
)

const (
	// maxLosses is how many brokers in a row may die during one request before run gives up.
	maxLosses = 10
	// releaseTimeout prevents a hung broker from delaying run's exit indefinitely.
	releaseTimeout = 5 * time.Second
)

// keeper manages run's connection to the broker, and reconnects when the broker restarts.
type keeper struct {
	broker client.Options
	client *client.Client
	grant  protocol.Grant
	helper helper       // only for a broker on another machine
	place  atomic.Int64 // the request's position in the queue, to pass to the next broker

	disconnected chan struct{} // closed once the connection has ended and its events have been read
	// Read these only once disconnected is closed.
	stopped bool
	revoked string
}

func (k *keeper) connect(ctx context.Context) error {
	c, err := client.Connect(ctx, k.broker)
	if err != nil {
		return err
	}
	events, err := k.watchOwn(ctx, c)
	disconnected := make(chan struct{})
	k.client, k.disconnected = c, disconnected
	go func() {
		defer close(disconnected)
		for event := range events {
			k.handleEvent(event)
		}
	}()
	return err
}

// watchOwn subscribes to the events about c's own leases. It does not wait for the reply of a local broker that lists
// the feature, because that broker handles requests in order, and the next request will notice a lost connection.
func (k *keeper) watchOwn(ctx context.Context, c *client.Client) (<-chan protocol.Event, error) {
	request := protocol.WatchRequest{Own: true}
	if k.broker.URL != "" || !slices.Contains(c.Hello().Features, "watch") {
		return c.Watch(ctx, request)
	}
	ended, cancel := context.WithCancel(ctx)
	cancel() // Watch still sends its request
	events, _ := c.Watch(ended, request)
	return events, nil
}

func (k *keeper) handleEvent(event protocol.Event) {
	switch event.Event {
	case protocol.EventWaiting, protocol.EventDesktop:
		if event.Place != 0 {
			k.place.Store(event.Place)
		}
		printMessage("%s", event.Message)
	case protocol.EventParked:
		if event.Reason == "surface_failed" {
			printMessage("%s", event.Message)
		}
	case protocol.EventRefused:
		// Few clients show why a connection was refused a browser on demand.
		if code := protocol.Code(event.Reason); event.Lease != 0 && code != protocol.Cancelled && code != protocol.NoLease {
			printMessage("%s", event.Message)
		}
	case protocol.EventRevoked:
		k.revoked = event.Message
	case protocol.EventStopping:
		k.stopped = true
	}
}

func (k *keeper) close() {
	if k.client != nil {
		_ = k.client.Close()
		<-k.disconnected
	}
}

// take gets the lease and registers the shims as its holders. To save time, prepare runs while the broker stores
// the holds.
func (k *keeper) take(ctx context.Context, o Options, holders func() []int, prepare func(protocol.Grant) error) error {
	began := time.Now()
	for losses := 0; ; losses++ {
		err := k.connect(ctx)
		if err == nil {
			err = k.requestLease(ctx, o, time.Since(began).Milliseconds()*int64(min(losses, 1)))
		}
		if err == nil {
			prepared := make(chan error, 1)
			go func() { prepared <- prepare(k.grant) }()
			err = cmp.Or(k.hold(ctx, holders()), <-prepared)
		}
		if err == nil && k.broker.URL != "" {
			err = k.identifyHelper(ctx)
		}
		if !errors.Is(err, client.ErrLost) {
			return err
		} else if losses == maxLosses {
			return fmt.Errorf("%w, time after time; if it is crashing, crash.log beside its state says why", err)
		}
		if k.close(); k.stopped {
			return errors.New("the broker was stopped before the command could start")
		}
	}
}

func (k *keeper) hold(ctx context.Context, pids []int) error {
	for _, pid := range pids {
		if err := k.client.Hold(ctx, protocol.HoldRequest{Lease: k.grant.Lease, PID: pid, Shim: true}); err != nil {
			return err
		}
	}
	return nil
}

// requestLease takes a new lease or attaches to an existing one. The spentMS parameter is how long the request
// has already waited on earlier brokers.
func (k *keeper) requestLease(ctx context.Context, o Options, spentMS int64) (err error) {
	if o.Lease != "" {
		return k.attach(ctx, o)
	}
	if k.grant.Lease != 0 { // the previous broker may have stored our hold before it died
		if _, err := k.client.Attach(ctx, k.grant.Lease); !errors.Is(err, protocol.NoLease) {
			return err
		}
	}
	if o.Request.WaitMS > 0 {
		o.Request.WaitMS = max(1, o.Request.WaitMS-spentMS)
	}
	o.Request.Ref, o.Request.Place = "run", k.place.Load()
	k.grant, err = k.client.Lease(ctx, o.Request)
	for _, warning := range k.grant.Warnings {
		printMessage("warning: %s", warning)
	}
	return err
}

func (k *keeper) attach(ctx context.Context, o Options) error {
	id, err := FindLease(ctx, k.client, o.Lease)
	if err != nil {
		return err
	}
	if err = k.client.Call(ctx, "attach", map[string]any{"lease": id, "log": o.Detach}, &k.grant); err == nil && o.Detach && k.grant.Log == "" {
		return errors.New("the running broker is too old to give this lease a log; run `offstage restart`")
	}
	return err
}

// keep restarts the broker whenever it exits without having been stopped, until the returned function is called.
// It connects inside withoutAdopting, so that the new broker does not become our child. For a remote broker,
// keep watches the helper instead.
func (k *keeper) keep(ctx context.Context, withoutAdopting func(func())) (stop func()) {
	ctx, cancel := context.WithCancel(ctx)
	done := make(chan struct{})
	if k.broker.URL != "" {
		k.helper.lost = make(chan struct{})
		go func() { defer close(done); k.watchHelper(ctx) }()
		return func() { cancel(); <-done }
	}
	go func() {
		defer close(done)
		for pause := time.Duration(0); ; {
			select {
			case <-ctx.Done():
				return
			case <-k.disconnected:
			}
			select {
			case <-ctx.Done():
			case <-time.After(pause):
			}
			if k.stopped || ctx.Err() != nil {
				return
			}
			err := k.reconnect(ctx, withoutAdopting)
			if err == nil || errors.Is(err, client.ErrLost) || ctx.Err() != nil {
				pause = 10 * time.Millisecond
				continue
			}
			if pause < time.Second {
				printMessage("the command runs on, but its broker has gone: %v", err)
			}
			pause = min(2*pause+time.Second, time.Minute)
		}
	}()
	return func() { cancel(); <-done }
}

func (k *keeper) reconnect(ctx context.Context, withoutAdopting func(func())) (err error) {
	withoutAdopting(func() { err = k.connect(ctx) })
	if err == nil {
		_, err = k.client.Attach(ctx, k.grant.Lease)
	}
	return err
}

// release releases the lease, so that it has ended by the time run exits. If the broker had already revoked the
// lease, release returns the reason.
//
// If the command left processes running (kept), release disconnects those that have windows, just as the exit of
// xvfb-run's server would. Otherwise they would keep the desktop from being lent again.
func (k *keeper) release(ctx context.Context, kept bool) error {
	if k.helper.failure != nil {
		k.replaceHelper(ctx)
		return k.helper.failure
	}
	limited, cancel := context.WithTimeout(ctx, releaseTimeout)
	defer cancel()
	hello := k.client.Hello()
	// Stop waiting early if the broker is known to be suspended.
	defer time.AfterFunc(releaseTimeout/2, func() {
		if hello.Client == os.Getpid() && proc.Suspended(hello.PID) {
			cancel()
		}
	}).Stop()
	err := k.client.Release(limited, k.grant.Lease)
	if k.broker.URL != "" && (errors.Is(err, client.ErrLost) || limited.Err() != nil) {
		k.replaceHelper(ctx)
	} else if err != nil && limited.Err() != nil {
		printMessage("warning: the broker (pid %d) does not answer, so lease %d will end only when it does; if it is frozen, end it with: offstage stop --force",
			hello.PID, k.grant.Lease)
	}
	if kept && k.grant.Env["DISPLAY"]+k.grant.Env["WAYLAND_DISPLAY"] != "" {
		_ = k.client.Call(limited, "end", protocol.EndRequest{Slot: k.grant.Slot}, nil) // the broker refuses this while any lease has the slot
	}
	k.close()
	refusal, _ := errors.AsType[*protocol.Error](err)
	switch {
	case k.revoked != "":
		return errors.New(k.revoked)
	case k.stopped:
		return fmt.Errorf("lease %d was taken back: the broker was stopped", k.grant.Lease)
	case refusal != nil && refusal.Code == protocol.NoLease:
		return errors.New(refusal.Message)
	}
	return nil
}

package rig

import (
	"context"
	"encoding/json"

	"github.com/offstage-dev/offstage/client"
	"github.com/offstage-dev/offstage/protocol"
)

// Broker starts a broker with the given flags, and returns its pid.
func (r *Rig) Broker(flags ...any) int {
	r.t.Helper()
	r.Must("offstaged", append([]any{"start"}, flags...)...)
	return r.Status().Broker.PID
}

// KillBroker crashes the broker, and returns the pid that it had.
func (r *Rig) KillBroker() int {
	r.t.Helper()
	pid := r.Status().Broker.PID
	Kill(pid)
	AwaitGone(r.t, pid)
	return pid
}

// StopBroker stops the broker as a user would, and waits until its process has gone.
func (r *Rig) StopBroker() {
	r.t.Helper()
	pid := r.Status().Broker.PID
	r.Must("offstaged", "stop")
	AwaitGone(r.t, pid)
}

func (r *Rig) stopBroker() {
	ctx, cancel := context.WithTimeout(context.Background(), Timeout)
	defer cancel()
	if c, err := r.connect(ctx); err == nil {
		_ = c.Call(ctx, "stop", nil, nil) // if it fails, the broker is reported as left behind
		_ = c.Close()
	}
}

// Context returns a context that times out after [Timeout].
func (r *Rig) Context() context.Context {
	ctx, cancel := context.WithTimeout(context.Background(), Timeout)
	r.t.Cleanup(cancel)
	return ctx
}

func (r *Rig) connect(ctx context.Context) (*client.Client, error) {
	return client.Connect(ctx, client.Options{Pipe: r.Pipe, Name: "rig", NoStart: true})
}

// Client connects to the running broker. The connection is closed when the test ends.
func (r *Rig) Client() *client.Client {
	r.t.Helper()
	c, err := r.connect(r.Context())
	Check(r.t, err)
	r.t.Cleanup(func() { _ = c.Close() })
	return c
}

// Lease takes a lease on a new connection, and returns both. Closing the connection releases the lease.
func (r *Rig) Lease(request protocol.LeaseRequest) (protocol.Grant, *client.Client) {
	r.t.Helper()
	c := r.Client()
	grant, err := c.Lease(r.Context(), request)
	Check(r.t, err)
	return grant, c
}

func (r *Rig) status() (protocol.Status, error) {
	ctx, cancel := context.WithTimeout(context.Background(), Timeout)
	defer cancel()
	c, err := r.connect(ctx)
	if err != nil {
		return protocol.Status{}, err
	}
	defer c.Close()
	return c.Status(ctx)
}

// Status asks the running broker for its state.
func (r *Rig) Status() protocol.Status {
	r.t.Helper()
	status, err := r.status()
	Check(r.t, err)
	return status
}

// AwaitStatus waits until a broker answers with a state that done accepts, and returns it.
func (r *Rig) AwaitStatus(what string, done func(protocol.Status) bool) (status protocol.Status) {
	r.t.Helper()
	var err error
	if !eventually(func() bool { status, err = r.status(); return err == nil && done(status) }) {
		last, _ := json.Marshal(status)
		r.t.Fatalf("gave up waiting for %s; the last status was %s (error: %v)", what, last, err)
	}
	return status
}

// AwaitLeases waits until exactly n leases have a slot, and returns them.
func (r *Rig) AwaitLeases(n int) []protocol.Lease {
	r.t.Helper()
	return r.AwaitStatus("the number of leases to change", func(s protocol.Status) bool { return len(s.Leases) == n }).Leases
}

// AwaitWaiters waits until exactly n requests are queued, and returns them.
func (r *Rig) AwaitWaiters(n int) []protocol.Waiter {
	r.t.Helper()
	return r.AwaitStatus("the queue's length to change", func(s protocol.Status) bool { return len(s.Waiters) == n }).Waiters
}

// AwaitSlot waits until a slot is in a state, and returns it.
func (r *Rig) AwaitSlot(number int, state string) (slot protocol.Slot) {
	r.t.Helper()
	r.AwaitStatus("a slot to be "+state, func(s protocol.Status) bool {
		for _, slot = range s.Slots {
			if slot.Slot == number {
				return slot.State == state
			}
		}
		return false
	})
	return slot
}

package run

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/offstage-dev/offstage/client"
	"github.com/offstage-dev/offstage/protocol"
)

const (
	// maxLosses is how many brokers in a row may die under one request.
	maxLosses = 10
	// releasePatience keeps a broker that hangs from holding up the command's status.
	releasePatience = 5 * time.Second
)

// keeper is run's connection to the broker, across that broker's restarts.
type keeper struct {
	broker client.Options
	client *client.Client
	grant  protocol.Grant

	heard chan struct{} // closed once the connection has ended and its events have been read
	// Read these only once heard is closed.
	stopped bool
	revoked string
}

func (k *keeper) connect(ctx context.Context) error {
	c, err := client.Connect(ctx, k.broker)
	if err != nil {
		return err
	}
	events, err := c.Watch(ctx, protocol.WatchRequest{Own: true})
	heard := make(chan struct{})
	k.client, k.heard = c, heard
	go func() {
		defer close(heard)
		for event := range events {
			k.hear(event)
		}
	}()
	return err
}

func (k *keeper) hear(event protocol.Event) {
	switch event.Event {
	case protocol.EventWaiting, protocol.EventDesktop:
		say("%s", event.Message)
	case protocol.EventRevoked:
		k.revoked = event.Message
	case protocol.EventStopping:
		k.stopped = true
	}
}

func (k *keeper) close() {
	if k.client != nil {
		_ = k.client.Close()
		<-k.heard
	}
}

// take gets the lease, and has it held for the shims.
func (k *keeper) take(ctx context.Context, o Options, holders func() []int) error {
	began := time.Now()
	for losses := 0; ; losses++ {
		err := k.connect(ctx)
		if err == nil {
			err = k.ask(ctx, o, time.Since(began).Milliseconds()*int64(min(losses, 1)))
		}
		for _, pid := range holders() {
			if err == nil {
				err = k.client.Hold(ctx, protocol.HoldRequest{Lease: k.grant.Lease, PID: pid, Shim: true})
			}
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

// ask gets the lease. SpentMS is how long the request has waited on earlier brokers.
func (k *keeper) ask(ctx context.Context, o Options, spentMS int64) (err error) {
	if o.Lease != 0 {
		k.grant, err = k.client.Attach(ctx, o.Lease)
		return err
	}
	if k.grant.Lease != 0 { // the last broker may have stored our hold before it died
		if _, err := k.client.Attach(ctx, k.grant.Lease); !errors.Is(err, protocol.NoLease) {
			return err
		}
	}
	if o.Request.WaitMS > 0 {
		o.Request.WaitMS = max(1, o.Request.WaitMS-spentMS)
	}
	k.grant, err = k.client.Lease(ctx, o.Request)
	return err
}

// keep brings the broker back whenever it goes other than by stop, until the returned
// function is called. It connects within letGo, or the new broker would become our child.
func (k *keeper) keep(ctx context.Context, letGo func(func())) (stop func()) {
	ctx, cancel := context.WithCancel(ctx)
	done := make(chan struct{})
	go func() {
		defer close(done)
		for pause := time.Duration(0); ; {
			select {
			case <-ctx.Done():
				return
			case <-k.heard:
			}
			select {
			case <-ctx.Done():
			case <-time.After(pause):
			}
			if k.stopped || ctx.Err() != nil {
				return
			}
			err := k.reconnect(ctx, letGo)
			if err == nil || errors.Is(err, client.ErrLost) || ctx.Err() != nil {
				pause = 10 * time.Millisecond
				continue
			}
			if pause < time.Second {
				say("the command runs on, but its broker has gone: %v", err)
			}
			pause = min(2*pause+time.Second, time.Minute)
		}
	}()
	return func() { cancel(); <-done }
}

func (k *keeper) reconnect(ctx context.Context, letGo func(func())) (err error) {
	letGo(func() { err = k.connect(ctx) })
	if err == nil {
		_, err = k.client.Attach(ctx, k.grant.Lease)
	}
	return err
}

// release gives the lease back, so that it has ended by the time run exits. It
// returns the reason if the broker had taken it back first.
func (k *keeper) release(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, releasePatience)
	defer cancel()
	err := k.client.Release(ctx, k.grant.Lease)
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

//go:build linux

package e2e

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"sync"
	"testing"

	"github.com/offstage-dev/offstage/client"
	"github.com/offstage-dev/offstage/internal/testing/rig"
	"github.com/offstage-dev/offstage/protocol"
)

func init() {
	// connect connects a client, starting a broker with the given flags if none is running, and prints the broker's
	// pid.
	rig.Fixtures["connect"] = func(flags []string) error {
		c, err := client.Connect(context.Background(), client.Options{Args: flags})
		if err == nil {
			fmt.Println(c.Hello().PID)
		}
		return err
	}
}

var slotOnly = protocol.LeaseRequest{Desktop: new(false)}

func wantError(t *testing.T, err, want error) {
	t.Helper()
	if !errors.Is(err, want) {
		t.Fatalf("want %v, got %v", want, err)
	}
}

func TestClientsStartOneBrokerBetweenThem(t *testing.T) {
	r := newRig(t)
	_, err := client.Connect(r.Context(), client.Options{Pipe: r.Pipe, NoStart: true})
	wantError(t, err, client.ErrNoBroker)
	rig.Match(t, r.Exits(1, "fixture", "connect", "--max", 0).Stderr, `cannot start the broker: --max "0"`)

	var clients []*rig.Process
	for range 5 {
		clients = append(clients, r.Start("fixture", "connect", "--max", 3))
	}
	for _, c := range clients {
		pid, b := c.Number(), r.Status().Broker
		rig.Equal(t, "the broker and its --max", []int{pid, 3}, []int{b.PID, b.Max})
	}
}

func TestTheClientLeasesHoldsAndReleases(t *testing.T) {
	r := newRig(t)
	r.Broker("--max", 1)
	ctx, holder := r.Context(), r.Start("fixture", "linger")
	grant, c := r.Lease(slotOnly)
	_, err := c.Lease(ctx, slotOnly)
	wantError(t, err, protocol.Full)
	_, err = c.Lease(ctx, protocol.LeaseRequest{Tag: strings.Repeat("x", protocol.MaxRequest)})
	wantError(t, err, protocol.TooLong) // the connection still works afterwards

	rig.Check(t, c.Hold(ctx, protocol.HoldRequest{Lease: grant.Lease, PID: holder.PID}))
	rig.Check(t, c.Release(ctx, grant.Lease))
	wantError(t, c.Release(ctx, grant.Lease), protocol.NotYours)
	again, err := c.Attach(ctx, grant.Lease)
	rig.Check(t, err)
	rig.Equal(t, "the lease, attached to", again, grant)
	holder.Kill()
	rig.Check(t, c.Release(ctx, grant.Lease))
	wantError(t, c.Release(ctx, grant.Lease), protocol.NoLease)
}

func TestAWaitIsWithdrawnWhenItsContextEnds(t *testing.T) {
	r := newRig(t)
	r.Broker("--max", 1)
	grant, c := r.Lease(slotOnly)
	ctx, cancel := context.WithCancel(r.Context())
	failed := make(chan error, 1)
	go func() {
		_, err := c.Lease(ctx, protocol.LeaseRequest{Desktop: new(false), Wait: true})
		failed <- err
	}()
	r.AwaitWaiters(1)
	cancel()
	wantError(t, <-failed, context.Canceled)
	r.AwaitWaiters(0)
	rig.Check(t, c.Release(r.Context(), grant.Lease))
	rig.Equal(t, "the leases", len(r.Status().Leases), 0)
}

func TestOneClientServesManyGoroutinesAndNoSlotIsLentTwice(t *testing.T) {
	r := newRig(t)
	r.Broker("--max", 3)
	c, ctx := r.Client(), r.Context()
	var lent sync.Map
	var lanes sync.WaitGroup
	for range 12 {
		lanes.Go(func() {
			for range 20 {
				grant, err := c.Lease(ctx, protocol.LeaseRequest{Desktop: new(false), Ports: 1, Wait: true})
				if err != nil {
					t.Error(err)
					return
				}
				_, slotTaken := lent.LoadOrStore(grant.Slot, true)
				_, portTaken := lent.LoadOrStore(grant.Port, true)
				if _, err := c.Status(ctx); err != nil || slotTaken || portTaken {
					t.Errorf("%+v: slot taken: %t, port taken: %t, error: %v", grant, slotTaken, portTaken, err)
				}
				lent.Delete(grant.Slot)
				lent.Delete(grant.Port)
				if err := c.Release(ctx, grant.Lease); err != nil {
					t.Error(err)
				}
			}
		})
	}
	lanes.Wait()
}

func TestTheClientHearsOfEventsAndThenOfALostConnection(t *testing.T) {
	r := start(newRig(t))
	c := r.Client()
	events, err := c.Watch(r.Context(), protocol.WatchRequest{Own: true})
	rig.Check(t, err)
	r.Lease(slotOnly) // another connection's lease
	grant, err := c.Lease(r.Context(), slotOnly)
	rig.Check(t, err)
	r.StopBroker()

	var heard []string
	for event := range events {
		heard = append(heard, fmt.Sprint(event.Event, " ", event.Lease))
	}
	rig.Equal(t, "the events", heard, []string{"granted 2", "stopping 0", "revoked 2", "ended 2"})
	<-c.Lost()
	wantError(t, c.Release(r.Context(), grant.Lease), client.ErrLost)
}

func TestACancelledConnectLetsItsStartFinish(t *testing.T) {
	r := newRig(t)
	exe := r.Write("offstaged", "#!/bin/sh\n: >\"$0.begun\"; until [ -e \"$0.go\" ]; do sleep 0.05; done; : >\"$0.finished\"\n")
	ctx, cancel := context.WithCancel(r.Context())
	defer cancel()
	failure := make(chan error, 1)
	go func() {
		_, err := client.Connect(ctx, client.Options{Pipe: r.Pipe, Exe: exe})
		failure <- err
	}()
	rig.Await(t, "the start to begin", func() bool { return exists(exe + ".begun") })
	cancel()
	r.Write("offstaged.go", "")
	rig.Equal(t, "whether Connect was cancelled", errors.Is(<-failure, context.Canceled), true)
	rig.Equal(t, "whether the start finished", exists(exe+".finished"), true)
}

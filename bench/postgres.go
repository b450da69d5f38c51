//go:build linux

package main

import (
	"context"
	"fmt"
	"os"
	"sync"
	"sync/atomic"
	"syscall"
	"time"

	"github.com/offstage-dev/offstage/internal/broker"
	"github.com/offstage-dev/offstage/internal/browser/devtools"
	"github.com/offstage-dev/offstage/internal/lease"
	"github.com/offstage-dev/offstage/internal/store"
	"github.com/offstage-dev/offstage/internal/system/proc"
	"github.com/offstage-dev/offstage/internal/testing/rig/hollow"
	"github.com/offstage-dev/offstage/internal/testing/rig/postgres"
	"github.com/offstage-dev/offstage/protocol"
)

func init() {
	register("successor", successor)
	register("scale", scale)
}

// postgres starts a server whose commits wait for the disk, and returns its URL. The lab's cleanup stops the server, so
// any broker that uses it must be stopped first.
func (l *lab) postgres() string {
	server, err := postgres.Start(true)
	check(err)
	l.cleanup(server.Close)
	return server.URL()
}

// successor kills a broker, and measures the time from starting a new one until an existing lease can reach its browser
// again.
func successor(l *lab) []figure {
	const rounds, leases = 5, 200
	start := []string{"start", "--store", l.postgres(), "--max", "256", "--spares", "0"}
	l.cleanup(func() { _ = l.command("offstage", "stop").Run() })
	l.run("offstaged", start...)
	c := l.connect()
	var browser protocol.Grant
	for i := range leases {
		request := protocol.LeaseRequest{Desktop: new(false)}
		if i == leases-1 {
			request.Browser = &protocol.BrowserRequest{Headless: true}
		}
		grant, err := c.Lease(l.ctx, request)
		check(err)
		check(c.Hold(l.ctx, protocol.HoldRequest{Lease: grant.Lease, PID: os.Getpid()}))
		browser = grant
	}
	var took []time.Duration
	for range rounds {
		old, err := proc.Open(c.Hello().PID)
		check(err)
		check(old.Signal(syscall.SIGKILL))
		check(old.Wait())
		began := time.Now()
		l.run("offstaged", start...)
		c = l.connect()
		check(devtools.With(l.ctx, browser.Browser.CDPURL, (*devtools.Conn).Check))
		took = append(took, time.Since(began))
	}
	return []figure{{
		what: "a successor's start until an old cdp_url answers (median)", ours: ms(median(took)), target: "under 2 s", met: median(took) < 2*time.Second,
	}}
}

// scale measures the rate of grants with far more clients than browsers. Each client releases its throwaway at once and
// queues again.
func scale(l *lab) []figure {
	small, large := costOfAGrant(l, 200, 1000), costOfAGrant(l, 2000, 10_000)
	rate := float64(time.Second) / float64(large)
	return []figure{
		{what: "2,000 simulated browsers, 10,000 waiters, PostgreSQL", ours: fmt.Sprintf("%.0f grants/s", rate), target: "at least 1,000", met: rate >= 1000},
		within("the cost of one of those grants", large, "at a tenth of the size", small, 2),
	}
}

func costOfAGrant(l *lab, surfaces, waiters int) time.Duration {
	const warmUp, measured = 3 * time.Second, 10 * time.Second
	db, err := store.OpenPostgres(l.ctx, l.postgres(), store.Hooks{})
	check(err)
	defer db.Close()
	rules := lease.Config{Max: 1, Browsers: surfaces, IdleTTL: time.Hour, SweepInterval: 30 * time.Second, WaitTimeout: time.Hour, StartTimeout: time.Hour}
	b, _, err := hollow.Open(l.home, broker.Options{Rules: rules, Store: db, Shared: true})
	check(err)

	var grants atomic.Int64
	var clients sync.WaitGroup
	ctx, stop := context.WithCancelCause(l.ctx)
	defer func() { stop(nil); b.Close(); clients.Wait() }()
	for range surfaces + waiters {
		clients.Go(func() {
			for ctx.Err() == nil {
				grant, err := b.LeaseFor(ctx, protocol.LeaseRequest{Browser: &protocol.BrowserRequest{}, Wait: true}, time.Hour, "")
				if err == nil {
					grants.Add(1)
					err = b.Release(ctx, lease.ID(grant.Lease))
				}
				if err != nil {
					stop(err)
				}
			}
		})
	}
	l.sleep(warmUp)
	before, began := grants.Load(), time.Now()
	l.sleep(measured)
	check(context.Cause(ctx))
	return time.Since(began) / time.Duration(max(1, grants.Load()-before))
}

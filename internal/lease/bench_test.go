package lease_test

import (
	"fmt"
	"testing"
	"time"

	"github.com/offstage-dev/offstage/internal/lease"
	"github.com/offstage-dev/offstage/protocol"
)

// crowd keeps a machine under a steady load. Its effects succeed at once, in the order asked.
type crowd struct {
	b       *testing.B
	machine *lease.Machine
	now     time.Time
	request func(n int) protocol.LeaseRequest
	asked   int
	grants  int
	holders []lease.ConnID // oldest first
	results []lease.Event
}

func newCrowd(b *testing.B, cfg lease.Config, holders, waiters int, request func(int) protocol.LeaseRequest) *crowd {
	const never = 1000 * time.Hour
	cfg.Scrubs, cfg.IdleTTL, cfg.SweepInterval, cfg.WaitTimeout, cfg.StartTimeout = true, never, never, never, never
	c := &crowd{b: b, machine: lease.New(cfg), now: epoch, request: request}
	for range holders + waiters {
		c.ask()
		c.settle()
	}
	c.want(holders, waiters)
	b.Cleanup(func() { c.want(holders, waiters) })
	b.ReportAllocs()
	return c
}

func (c *crowd) want(holders, waiters int) {
	if got := len(c.machine.View().Waiters); len(c.holders) != holders || got != waiters {
		c.b.Fatalf("%d hold and %d wait, want %d and %d", len(c.holders), got, holders, waiters)
	}
}

func (c *crowd) ask() lease.ConnID {
	r := lease.Request{LeaseRequest: c.request(c.asked)}
	c.asked++
	r.Wait, r.Conn = true, lease.ConnID(c.asked)
	c.step(lease.Acquire{Ticket: lease.Ticket(r.Conn), Request: r})
	return r.Conn
}

func (c *crowd) step(event lease.Event) {
	c.now = c.now.Add(time.Microsecond)
	for _, effect := range c.machine.Step(c.now, event).Effects {
		var result lease.Event
		switch e := effect.(type) {
		case lease.Reply:
			if e.Granted {
				c.holders, c.grants = append(c.holders, lease.ConnID(e.Ticket)), c.grants+1
			}
		case lease.Open:
			result = lease.Opened{Lease: e.Lease.ID}
		case lease.PrepareDesktop:
			result = lease.DesktopPrepared{Name: e.Name}
		case lease.StartSurface:
			result = lease.SurfaceStarted{Surface: e.Surface.ID}
		case lease.CheckSurface:
			result = lease.SurfaceTended{Surface: e.Surface.ID}
		case lease.TidySurface:
			result = lease.SurfaceTended{Surface: e.Surface.ID}
		case lease.StopSurface:
			result = lease.SurfaceStopped{Surface: e.Surface.ID}
		}
		if result != nil {
			c.results = append(c.results, result)
		}
	}
}

func (c *crowd) settle() {
	for len(c.results) > 0 {
		result := c.results[0]
		c.results = c.results[1:]
		c.step(result)
	}
}

// turnOver has the n oldest holders leave at once, and n more join the queue.
func (c *crowd) turnOver(n int) {
	leaving := c.holders[:n]
	c.holders = c.holders[n:]
	for _, conn := range leaving {
		c.step(lease.Disconnect{Conn: conn})
		c.ask()
	}
	c.settle()
}

func slot(int) protocol.LeaseRequest { return protocol.LeaseRequest{} }

func throwaway(int) protocol.LeaseRequest {
	return protocol.LeaseRequest{Browser: &protocol.BrowserRequest{}}
}

// profiles asks for each of so many in turn.
func profiles(many int) func(int) protocol.LeaseRequest {
	return func(n int) protocol.LeaseRequest {
		return protocol.LeaseRequest{Browser: &protocol.BrowserRequest{Profile: fmt.Sprint("p", n%many)}}
	}
}

// BenchmarkEvent should not grow with the queue. In each round a holder leaves,
// the next is served, and two more join the queue, of whom one gives up.
func BenchmarkEvent(b *testing.B) {
	for _, load := range []struct {
		name     string
		browsers int
		request  func(int) protocol.LeaseRequest
	}{
		{"slots", 4, slot},
		{"throwaways", 4, throwaway},
		{"own-profiles", 4, profiles(1 << 30)},
		{"busy-profiles-and-a-free-place", 5, profiles(4)},
	} {
		for _, waiters := range []int{1000, 10_000} {
			b.Run(fmt.Sprintf("%s/waiters=%d", load.name, waiters), func(b *testing.B) {
				c := newCrowd(b, lease.Config{Max: 4, Browsers: load.browsers}, 4, waiters, load.request)
				began := c.now
				for b.Loop() {
					c.turnOver(1)
					c.step(lease.Disconnect{Conn: c.ask()})
					c.asked += 3 // so that the next to stay wants the next of four profiles
				}
				events := c.now.Sub(began) / time.Microsecond
				b.ReportMetric(float64(b.Elapsed())/float64(events), "ns/event")
			})
		}
	}
}

// BenchmarkGrant should at most double with ten times the surfaces and waiters,
// whether holders leave one by one, or all at once so that every browser is stopping.
func BenchmarkGrant(b *testing.B) {
	for _, load := range []struct {
		name    string
		request func(surfaces int) func(int) protocol.LeaseRequest
	}{
		{"throwaways", func(int) func(int) protocol.LeaseRequest { return throwaway }},
		{"reclaimed-profiles", func(int) func(int) protocol.LeaseRequest { return profiles(1 << 30) }},
		{"warm-profiles", profiles},
	} {
		for _, leave := range []string{"singly", "together"} {
			for _, surfaces := range []int{200, 2000} {
				b.Run(fmt.Sprintf("%s/%s/surfaces=%d", load.name, leave, surfaces), func(b *testing.B) {
					c := newCrowd(b, lease.Config{Max: 4, Browsers: surfaces}, surfaces, 5*surfaces, load.request(surfaces))
					n, before := 1, c.grants
					if leave == "together" {
						n = surfaces
					}
					for b.Loop() {
						c.turnOver(n)
					}
					b.ReportMetric(float64(b.Elapsed())/float64(c.grants-before), "ns/grant")
				})
			}
		}
	}
}

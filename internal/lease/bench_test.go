package lease_test

import (
	"fmt"
	"testing"
	"time"

	"github.com/offstage-dev/offstage/internal/lease"
	"github.com/offstage-dev/offstage/protocol"
)

// crowd keeps a machine under a steady load. Every effect succeeds immediately, in the order of its emission.
type crowd struct {
	b       *testing.B
	machine *lease.Machine
	now     time.Time
	request func(n int) protocol.LeaseRequest
	caller  func(n int) lease.Caller
	asked   int
	grants  int
	holders []lease.ConnID // oldest first
	results []lease.Event
}

func newCrowd(b *testing.B, cfg lease.Config, holders, waiters int, request func(int) protocol.LeaseRequest) *crowd {
	const never = 1000 * time.Hour
	cfg.Scrubs, cfg.IdleTTL, cfg.SweepInterval, cfg.WaitTimeout, cfg.StartTimeout = true, never, never, never, never
	c := &crowd{b: b, machine: lease.New(cfg), now: epoch, request: request}
	c.caller = func(int) lease.Caller { return lease.Caller{} }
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
	if got := len(c.machine.View(lease.Caller{}).Waiters); len(c.holders) != holders || got != waiters {
		c.b.Fatalf("%d hold and %d wait, want %d and %d", len(c.holders), got, holders, waiters)
	}
}

func (c *crowd) ask() lease.ConnID {
	r := lease.Request{LeaseRequest: c.request(c.asked)}
	c.asked++
	r.Wait, r.Conn = true, lease.ConnID(c.asked)
	c.step(lease.As{Caller: c.caller(c.asked), Event: lease.Acquire{Ticket: lease.Ticket(r.Conn), Request: r}})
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
			result = lease.SurfaceMaintained{Surface: e.Surface.ID}
		case lease.TidySurface:
			result = lease.SurfaceMaintained{Surface: e.Surface.ID}
		case lease.SaveState:
			result = lease.StateSaved{Lease: e.Lease, Surface: e.Surface.ID}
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

// turnOver disconnects the n oldest holders together, and adds n requests to the queue.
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

// profiles returns a request generator that cycles through the given number of profiles.
func profiles(many int) func(int) protocol.LeaseRequest {
	return func(n int) protocol.LeaseRequest {
		return protocol.LeaseRequest{Browser: &protocol.BrowserRequest{Profile: fmt.Sprint("p", n%many)}}
	}
}

// BenchmarkEvent measures the time per event, which should not grow with the queue. In each round a holder
// leaves, the next waiter is served, and two more join the queue, one of which gives up.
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
					c.asked += 3 // so that the next waiter that stays wants the next of the four profiles
				}
				events := c.now.Sub(began) / time.Microsecond
				b.ReportMetric(float64(b.Elapsed())/float64(events), "ns/event")
			})
		}
	}
}

// BenchmarkTurns measures the time per event with many users, which should grow with neither them nor their waiters. Half of
// the users are at their caps throughout, and have half of the waiters.
func BenchmarkTurns(b *testing.B) {
	for _, users := range []int{10, 1000} {
		for _, waiters := range []int{2000, lease.MaxWaiters - 1} {
			b.Run(fmt.Sprintf("users=%d/waiters=%d", users, waiters), func(b *testing.B) {
				half := users / 2
				c := newCrowd(b, lease.Config{Max: 4, Browsers: half + 4, TrustMembers: true}, 0, 0, throwaway)
				for i := range users {
					c.step(lease.AddUser{User: lease.User{Name: fmt.Sprint("u", i), Browsers: 1 + 3*(i/half)}})
				}
				join := func(first, requests int) {
					c.caller = func(n int) lease.Caller { return lease.Caller{Name: fmt.Sprint("u", first+n%half)} }
					for range requests {
						c.ask()
						c.settle()
					}
				}
				join(0, half+waiters/2)
				c.holders = nil // these never leave
				join(half, 4+waiters-waiters/2)
				c.want(4, waiters)
				began := c.now
				for b.Loop() {
					c.turnOver(1)
				}
				b.ReportMetric(float64(b.Elapsed())/float64(c.now.Sub(began)/time.Microsecond), "ns/event")
				c.want(4, waiters)
				c.holders, c.machine = nil, lease.New(lease.Config{Max: 4}) // newCrowd checks at the end that the crowd is as it began
			})
		}
	}
}

// BenchmarkQuietBrowsers measures the time per event while many browsers could be parked, and no waiter needs one. It
// should not grow with their number.
func BenchmarkQuietBrowsers(b *testing.B) {
	for _, quiet := range []int{200, 2000} {
		b.Run(fmt.Sprintf("browsers=%d", quiet), func(b *testing.B) {
			c := newCrowd(b, lease.Config{Max: 4, Browsers: quiet, ParkAfter: time.Minute, ErasesProfiles: true}, 4, 10_000, slot)
			holders := c.holders
			c.request = func(int) protocol.LeaseRequest {
				return protocol.LeaseRequest{Browser: &protocol.BrowserRequest{OnDemand: true}}
			}
			for range quiet {
				c.ask()
				c.settle()
			}
			for _, l := range c.machine.View(lease.Caller{}).BrowserLeases {
				c.step(lease.Connect{Ticket: lease.Ticket(-l.Lease), Lease: lease.ID(l.Lease)})
				c.settle()
			}
			if running := len(c.machine.View(lease.Caller{}).Surfaces); running != quiet {
				b.Fatalf("%d browsers are running, want %d", running, quiet)
			}
			c.holders, c.request, c.now = holders, slot, c.now.Add(time.Hour)
			c.turnOver(1)
			began := c.now
			for b.Loop() {
				c.turnOver(1)
			}
			b.ReportMetric(float64(b.Elapsed())/float64(c.now.Sub(began)/time.Microsecond), "ns/event")
		})
	}
}

// BenchmarkGrant measures the time per grant, which should at most double with ten times the browsers and
// waiters. Holders leave either one by one, or all together so that every browser is stopping.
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

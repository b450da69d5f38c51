package sim

import (
	"fmt"
	"time"

	"github.com/offstage-dev/offstage/internal/lease"
	"github.com/offstage-dev/offstage/protocol"
)

// This file simulates on-demand leases: their clients, their browsers' state and their profiles' folders.

// folder identifies a profile's data. Each allocator has its own.
type folder struct{ allocator, profile string }

// makeOnDemand turns any request into one for a browser on demand.
func (s *sim) makeOnDemand(r *lease.Request) {
	if r.Browser == nil {
		r.Browser = &protocol.BrowserRequest{}
	}
	r.Browser.OnDemand, r.Browser.Retain, r.ProfileOnly = true, false, false
}

func (s *sim) acquireOnDemand() {
	r := s.someRequest()
	if s.makeOnDemand(&r); s.chance(0.4) {
		r.TTL = s.duration(time.Second, 3, 30)
	} else {
		r.Conn, r.Ancestors = s.someConn(), s.someAncestors()
	}
	s.ask(r)
}

// someLeaseThat usually returns a lease that matches, and otherwise any lease.
func (s *sim) someLeaseThat(match func(*grant) bool) lease.ID {
	var matching []lease.ID
	for _, id := range keys(s.check.leases) {
		if match(s.check.leases[id]) {
			matching = append(matching, id)
		}
	}
	if len(matching) > 0 && s.chance(0.9) {
		return oneOf(s, matching...)
	}
	id, _ := s.someLease()
	return id
}

// connectSome sometimes loses the store soon afterwards, because a browser would rarely become ready during an outage
// otherwise.
func (s *sim) connectSome() {
	if s.plan.shared && s.chance(0.1) {
		s.later(s.span(2*s.plan.latency), s.loseStore)
	}
	s.connect(s.someLeaseThat((*grant).onDemand))
}

// connectSoon is what most clients do with an on-demand lease that they have just received.
func (s *sim) connectSoon(l lease.Record) {
	if l.OnDemand != nil && s.chance(0.7) {
		s.later(s.span(s.plan.gap), func() { s.connect(l.ID) })
	}
}

// connect is a CDP client's connection. Its use of the browser begins first, and ends some time after the reply.
func (s *sim) connect(id lease.ID) {
	b := s.broker
	if s.step(lease.Use{Lease: id, Browser: true}); s.broker != b {
		return
	}
	ticket := s.ticket(func(reply lease.Reply) {
		if g := s.check.liveGrant(id); g != nil && g.onDemand() && g.Surface == reply.Lease.Surface {
			s.useBrowser(g.Surface)
		}
	})
	b.connecting[ticket] = id
	s.step(lease.Connect{Ticket: ticket, Lease: id})
}

func (s *sim) endUseLater(use lease.Use) {
	use.Done = true
	s.later(s.span(oneOf(s, s.plan.gap, s.plan.gap, 10*time.Second)), func() { s.step(use) })
}

// useSome is a CDP command, a person in control or a person who only watches.
func (s *sim) useSome() {
	use := lease.Use{Lease: s.someLeaseThat(func(g *grant) bool { return g.onDemand() || g.Open }), Browser: s.chance(0.6)}
	s.later(0, func() {
		s.endUseLater(use)
		s.step(use)
	})
}

// keepPages is a run that may have to hold its lease, or has begun to.
func (s *sim) keepPages() {
	awake := s.duration(time.Second, 0, 3, 30)
	s.step(lease.KeepPages{Lease: s.someLeaseThat((*grant).onDemand), AwakeMS: awake.Milliseconds(), Ticket: s.ticket(nil)})
}

// saveState sometimes makes a client connect meanwhile, because that race would otherwise be rare.
func (s *sim) saveState(e lease.SaveState) {
	if s.chance(s.plan.interrupt) {
		s.later(s.delay(), func() { s.connect(e.Lease) })
	}
	s.background(func(fault error) lease.Event {
		saved := lease.StateSaved{Lease: e.Lease, Surface: e.Surface.ID, Downloading: s.chance(s.plan.download), Err: fault}
		if s.world.browsers[e.Surface.ID] == nil {
			saved.Err = errFault
		} else if fault == nil {
			saved.Tabs = []string{fmt.Sprint("page ", s.IntN(3))}
		}
		return saved
	})
}

func (s *sim) listProfiles(fault error) lease.Event {
	names := map[string]bool{}
	for f := range s.world.folders {
		switch {
		case f.allocator != s.plan.rules.Allocator:
		case fault != nil:
			s.broker.unerased[f] = true
		default:
			names[f.profile] = true
		}
	}
	return lease.ProfilesListed{Names: keys(names)}
}

func (s *sim) eraseProfile(name string) {
	f := folder{s.plan.rules.Allocator, name}
	s.onceStored(func(err error) {
		if err != nil || s.chance(s.plan.fail) {
			s.broker.unerased[f] = true
			return
		}
		s.check.erase(f, s.load())
		delete(s.world.folders, f)
	})
}

// privateProfilesAreGone excuses the profiles that a fault or another allocator has left for a later broker.
func (s *sim) privateProfilesAreGone() bool {
	for f := range s.world.folders {
		if isPrivate(f.profile) && f.allocator == s.plan.rules.Allocator && !s.broker.unerased[f] {
			return false
		}
	}
	return true
}

package sim

import (
	"fmt"
	"strings"
	"time"

	"github.com/offstage-dev/offstage/internal/lease"
	"github.com/offstage-dev/offstage/protocol"
)

// This file has the actions of a client of hosted leases, such as PDPP's runtime.

// someKeyName usually returns a key that has been used. Otherwise it returns the next hosted request's key, so that
// a dismissal can arrive before its request.
func (s *sim) someKeyName() string {
	if key, ok := someKey(s, s.keyed); ok && s.chance(0.8) {
		return key
	}
	return s.nextRun()
}

func (s *sim) nextRun() string { return fmt.Sprint("run ", len(s.keyed)) }

func (s *sim) host() {
	r, repeat := s.keyed[oneOf(s, s.someKeyName(), s.nextRun(), s.nextRun())]
	if !repeat {
		r = lease.Request{Hosted: true, Key: s.nextRun(), Policy: "plain", TTL: s.plan.rules.IdleTTL}
		r.Desktop, r.Wait = new(false), s.chance(0.9)
		r.Browser = &protocol.BrowserRequest{Profile: s.someProfile(), Headless: s.chance(0.2), Retain: s.chance(0.1)}
		s.keyed[r.Key] = r
	} else if r.Hosted && s.chance(0.3) {
		r.Policy = "other"
	}
	r.Tag = fmt.Sprint("r", s.newID())
	s.ask(r)
}

// visit connects a CDP client to a hosted lease for a while, which may be longer than the lease's TTL.
func (s *sim) visit(l lease.Record) {
	if l.Hosted && !s.check.suspended[l.ID] {
		s.later(s.span(3*l.TTL), func() { s.step(lease.Visit{Lease: l.ID, Left: true}) })
		s.step(lease.Visit{Lease: l.ID})
	}
}

func (s *sim) visitSome() {
	if id, ok := someKey(s, s.check.leases); ok {
		s.visit(s.check.leases[id].Record)
	}
}

// visitSoon is what a client does with a hosted lease that it has just received, unless it disappears.
func (s *sim) visitSoon(l lease.Record) {
	if l.Hosted && s.chance(0.7) {
		s.later(s.span(time.Second), func() { s.visit(l) })
	}
}

func (s *sim) dismiss() {
	d := lease.Dismiss{Key: s.someKeyName()}
	if id, _ := s.someLease(); s.chance(0.5) {
		d.Bar = s.chance(0.6)
	} else if g := s.check.leases[id]; g != nil && g.Key != "" && s.chance(0.8) {
		d.Key, d.Lease = g.Key, id
	} else {
		d.Lease = id // the key is probably not this lease's
	}
	if user := userOf(d.Key); user != "" {
		s.actor, d.Key = callerOf(s.check.users[user]), strings.TrimPrefix(d.Key, userPrefix+user+"/")
	}
	key := qualified(s.actor.Name, d.Key)
	d.Ticket = s.ticket(func(lease.Reply) {
		if d.Bar {
			s.check.acknowledgeBar(key)
		}
	})
	s.step(d)
}

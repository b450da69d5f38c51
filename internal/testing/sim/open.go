package sim

import (
	"fmt"
	"time"

	"github.com/offstage-dev/offstage/internal/lease"
)

// This file has the actions of clients that open leases and name them.

func (s *sim) someName() string { return fmt.Sprint("name ", s.IntN(3)) }

// open asks for an open lease. The requests for one name differ only in their ports and their idle timeout, so that
// the checker can tell whether they match.
func (s *sim) open() {
	name := s.someName()
	r, known := s.named[name]
	if !known {
		if r = s.someRequest(); s.chance(0.3) {
			s.makeOnDemand(&r)
		}
		r.Open, r.Name, r.IdleMS = true, name, oneOf[int64](s, 1000, 3000, 20_000)
		s.named[name] = r
	}
	r.Tag, r.Conn = fmt.Sprint("r", s.newID()), s.someConn()
	switch s.IntN(10) {
	case 0:
		r.Ports = s.IntN(2)
	case 1:
		r.IdleMS = 2000
	case 2, 3:
		r.Name, r.IdleMS, r.Client = oneOf(s, name, ""), 0, s.spawn(false).PID
	}
	s.ask(r)
}

// afterOpening is what a client does with an open lease that it has just received: it holds the lease if nothing else
// would keep it, and then usually disconnects.
func (s *sim) afterOpening(r lease.Request, id lease.ID) {
	s.later(s.span(s.plan.gap), func() {
		if opener, alive := s.world.processes[r.Client]; alive && s.broker.conns[r.Conn] && s.chance(0.7) {
			s.broker.watched[r.Client] = true
			s.step(lease.Hold{Lease: id, Conn: r.Conn, Holder: opener, Ticket: s.ticket(func(lease.Reply) { s.check.acknowledgeHold(id, r.Client) })})
		}
	})
	s.later(s.plan.gap, func() {
		if s.broker.conns[r.Conn] && s.chance(0.7) {
			delete(s.broker.conns, r.Conn)
			s.step(lease.Disconnect{Conn: r.Conn})
		}
	})
}

// acquireNamed asks for an ordinary lease with a name, and sometimes with a key.
func (s *sim) acquireNamed() {
	r := s.someRequest()
	if r.Name = s.someName(); s.chance(0.7) {
		r.Conn = s.someConn()
	} else {
		r.TTL, r.Key = s.duration(time.Second, 1, 10), "key of "+r.Tag
		s.keyed[r.Key] = r
	}
	s.ask(r)
}

func (s *sim) lookUp() {
	name := s.someName()
	id, err := s.broker.machine.Named(lease.Caller{}, name)
	s.check.lookUp(name, id, err)
}

package sim

import (
	"fmt"

	"github.com/offstage-dev/offstage/internal/lease"
)

// This file has the actions of clients that ask for help, and of the person who answers them.

func (s *sim) askForHelp() {
	e := lease.Ask{Conn: s.someConn(), Ticket: s.ticket(nil)}
	e.Message, e.TimeoutMS = fmt.Sprint("help ", e.Ticket), oneOf[int64](s, 0, 1000, 10_000)
	for range oneOf(s, 0, 1, 1, 1, 2, 3) {
		e.Leases = append(e.Leases, int64(s.someLeaseThat(func(g *grant) bool { return g.onDemand() || g.Open })))
	}
	s.step(e)
}

// answerSome names a request by its own id or by a lease. That lease may have no request.
func (s *sim) answerSome() {
	if asks := s.broker.machine.View(lease.Caller{}).Asks; len(asks) > 0 && s.chance(0.3) {
		s.answer(oneOf(s, asks...).ID)
	} else {
		s.answer(int64(s.someLeaseThat(s.check.needsHelp)))
	}
}

func (s *sim) answer(id int64) {
	if s.broker != nil {
		e := lease.Answer{Ticket: s.ticket(nil)}
		e.Lease, e.Declined, e.Reply = id, s.chance(0.3), fmt.Sprint("password ", e.Ticket)
		s.step(e)
	}
}

func (s *sim) answerAll() {
	if s.broker != nil && len(s.check.asks) > 0 {
		for _, a := range s.broker.machine.View(lease.Caller{}).Asks {
			s.answer(a.ID)
		}
	}
}

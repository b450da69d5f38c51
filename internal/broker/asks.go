package broker

import (
	"context"

	"github.com/offstage-dev/offstage/internal/lease"
	"github.com/offstage-dev/offstage/protocol"
)

// Ask asks a person for help. The request lasts until it is answered or the session closes.
func (s *Session) Ask(r protocol.AskRequest) Pending {
	return s.as.ask(func(t lease.Ticket) lease.Event {
		return lease.Ask{Ticket: t, Conn: s.id, Client: s.pid, AskRequest: r}
	})
}

// Answer waits for the person's answer to an Ask.
func (p Pending) Answer(ctx context.Context) (*protocol.Answer, error) {
	reply, err := p.awaitReply(ctx)
	return reply.Answer, err
}

// Answer gives a person's answer to a request for help.
func (a *Access) Answer(ctx context.Context, answer protocol.Answer) error {
	a.note("answers the request for help about %d", answer.Lease)
	_, err := a.call(ctx, func(t lease.Ticket) lease.Event { return lease.Answer{Ticket: t, Answer: answer} })
	return err
}

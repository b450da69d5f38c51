package pipe

import (
	"context"

	"github.com/offstage-dev/offstage/internal/server/wire"
	"github.com/offstage-dev/offstage/protocol"
)

// ask answers later, so that the connection can still be used while a person is at work.
func (c *connection) ask(_ context.Context, m wire.Fields) (any, error) {
	var r protocol.AskRequest
	if err := m.Decode(wire.Into{"leases": &r.Leases, "message": &r.Message, "timeout_ms": &r.TimeoutMS}); err != nil {
		return nil, err
	}
	pending, id := c.session.Ask(r), m["id"]
	c.awaitWrites()
	c.helpers.Go(func() {
		answer, err := pending.Answer(c.clientCtx)
		c.reply(id, answer, err)
	})
	return nil, errLater
}

func (c *connection) answer(ctx context.Context, m wire.Fields) (any, error) {
	id, err := c.leaseOf(m)
	if err != nil {
		return nil, err
	}
	answer := protocol.Answer{Lease: int64(id)}
	if err := m.Decode(wire.Into{"declined": &answer.Declined, "reply": &answer.Reply}); err != nil {
		return nil, err
	}
	return nil, c.server.Broker.Answer(ctx, answer)
}

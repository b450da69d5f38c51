package pipe

import (
	"context"

	"github.com/offstage-dev/offstage/internal/broker"
	"github.com/offstage-dev/offstage/internal/server/wire"
	"github.com/offstage-dev/offstage/protocol"
)

// maxFollows is how many frame and output requests a connection may have unanswered.
const maxFollows = 16

func (c *connection) frame(_ context.Context, m wire.Fields) (any, error) {
	return c.follow(m, func(of broker.Subject, f wire.Follow) (any, error) {
		return c.server.Broker.Frame(c.clientCtx, of, f.Frame())
	})
}

func (c *connection) output(_ context.Context, m wire.Fields) (any, error) {
	return c.follow(m, func(of broker.Subject, f wire.Follow) (any, error) {
		return c.server.Broker.Output(c.clientCtx, of, f.Output())
	})
}

// follow answers later, so that one connection can wait for a desktop and a browser at once.
func (c *connection) follow(m wire.Fields, next func(broker.Subject, wire.Follow) (any, error)) (any, error) {
	id, err := c.leaseOf(m)
	if err != nil {
		return nil, err
	}
	f, err := m.Follow()
	if err != nil {
		return nil, err
	}
	if c.follows.Add(1) > maxFollows {
		c.follows.Add(-1)
		return nil, protocol.Errorf(protocol.BadRequest, "this connection already waits for %d frames or logs", maxFollows)
	}
	request := m["id"]
	c.helpers.Go(func() {
		defer c.follows.Add(-1)
		body, err := next(broker.Subject{Lease: id, Desktop: f.Desktop}, f)
		c.reply(request, body, err)
	})
	return nil, errLater
}

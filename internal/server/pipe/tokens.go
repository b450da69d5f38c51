package pipe

import (
	"context"

	"github.com/offstage-dev/offstage/internal/server/wire"
)

func (c *connection) tokens(context.Context, wire.Fields) (any, error) {
	all, err := c.server.Broker.Users()
	return map[string]any{"users": all}, err
}

func (c *connection) addToken(ctx context.Context, m wire.Fields) (any, error) {
	user, err := m.User()
	if err != nil {
		return nil, err
	}
	c.server.shareHTTP() // the new user can reach the broker only there
	return c.server.Broker.AddUser(ctx, user)
}

func (c *connection) removeToken(ctx context.Context, m wire.Fields) (any, error) {
	return nil, c.server.Broker.RemoveUser(ctx, m.Text("name"))
}

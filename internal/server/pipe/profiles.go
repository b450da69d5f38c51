package pipe

import (
	"context"

	"github.com/offstage-dev/offstage/internal/server/wire"
)

func (c *connection) profiles(ctx context.Context, _ wire.Members) (any, error) {
	all, err := c.server.Broker.Profiles(ctx)
	return map[string]any{"profiles": all}, err
}

func (c *connection) removeProfile(ctx context.Context, m wire.Members) (any, error) {
	removed, err := c.session.RemoveProfile(ctx, m.Text("profile"))
	return map[string]any{"removed": removed}, err
}

func (c *connection) login(_ context.Context, m wire.Members) (any, error) {
	id, command, err := c.session.Login(c.present, m.Text("profile"))
	return map[string]any{"lease": id, "command": command}, err
}

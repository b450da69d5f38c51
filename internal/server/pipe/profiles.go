package pipe

import (
	"context"

	"github.com/offstage-dev/offstage/internal/lease"
	"github.com/offstage-dev/offstage/internal/server/wire"
)

// userOf reads the optional name of the user whose profiles are meant. It returns "" for the owner.
func userOf(m wire.Fields) (user string, err error) {
	if err := m.Decode(wire.Into{"user": &user}); err != nil || user == "" || user == lease.OwnerName {
		return "", err
	}
	if err := lease.CheckUserName(user); err != nil {
		return "", err
	}
	return user, nil
}

func (c *connection) profiles(ctx context.Context, m wire.Fields) (any, error) {
	user, err := userOf(m)
	if err != nil {
		return nil, err
	}
	all, err := c.server.Broker.ProfilesOf(ctx, user)
	return map[string]any{"profiles": all}, err
}

func (c *connection) removeProfile(ctx context.Context, m wire.Fields) (any, error) {
	user, err := userOf(m)
	if err != nil {
		return nil, err
	}
	removed, err := c.session.RemoveProfileOf(ctx, user, m.Text("profile"))
	return map[string]any{"removed": removed}, err
}

func (c *connection) saveProfile(_ context.Context, m wire.Fields) (any, error) {
	id, err := c.leaseOf(m)
	if err != nil {
		return nil, err
	}
	var replace bool
	if err := m.Decode(wire.Into{"replace": &replace}); err != nil {
		return nil, err
	}
	saved, err := c.session.SaveProfile(c.clientCtx, m.Text("profile"), id, replace)
	return map[string]any{"saved": saved}, err
}

func (c *connection) login(_ context.Context, m wire.Fields) (any, error) {
	var engine string
	if err := m.Decode(wire.Into{"engine": &engine}); err != nil {
		return nil, err
	}
	id, command, err := c.session.Login(c.clientCtx, m.Text("profile"), engine)
	return map[string]any{"lease": id, "command": command}, err
}

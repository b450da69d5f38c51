package pipe

import (
	"cmp"
	"context"

	"github.com/offstage-dev/offstage/internal/broker"
	"github.com/offstage-dev/offstage/internal/lease"
	"github.com/offstage-dev/offstage/internal/server/wire"
	"github.com/offstage-dev/offstage/internal/signin"
)

func (c *connection) screenshot(_ context.Context, m wire.Members) (any, error) {
	id, err := m.Number("lease", maxLeaseID)
	if err != nil {
		return nil, err
	}
	png, err := c.server.Broker.Picture(c.present, broker.Subject{Lease: lease.ID(id), Desktop: m.True("desktop")}, 0)
	return map[string]any{"png": png}, err
}

func (c *connection) ui(_ context.Context, m wire.Members) (any, error) {
	site := c.server.HTTP
	return map[string]any{"url": signin.Link(cmp.Or(site.PublicURL, site.URL), site.Token, m.True("once"))}, nil
}

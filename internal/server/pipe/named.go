package pipe

import (
	"context"

	"github.com/offstage-dev/offstage/internal/lease"
	"github.com/offstage-dev/offstage/internal/server/wire"
)

const maxLeaseID = 1 << 53

// leaseOf reads the lease field, which is an id or a name.
func (c *connection) leaseOf(m wire.Fields) (lease.ID, error) {
	if name := m.LeaseName(); name != "" {
		return c.server.Broker.Named(name)
	}
	id, err := m.Number("lease", maxLeaseID)
	return lease.ID(id), err
}

// knownLeaseOf is like leaseOf, for the ops that are older than names. They still refuse any other string as a bad request.
func (c *connection) knownLeaseOf(m wire.Fields) (lease.ID, error) {
	if id, err := c.leaseOf(m); err == nil {
		return id, nil
	}
	id, err := m.Number("lease", maxLeaseID)
	return lease.ID(id), err
}

func (c *connection) lookup(_ context.Context, m wire.Fields) (any, error) {
	id, err := c.leaseOf(m)
	return map[string]any{"lease": id}, err
}

func (c *connection) log(ctx context.Context, m wire.Fields) (any, error) {
	id, err := c.leaseOf(m)
	if err != nil {
		return nil, err
	}
	path, live, err := c.server.Broker.LogOf(ctx, id)
	return map[string]any{"path": path, "live": live}, err
}

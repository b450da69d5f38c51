package pipe

import (
	"cmp"
	"context"

	"github.com/offstage-dev/offstage/internal/broker"
	"github.com/offstage-dev/offstage/internal/server/signin"
	"github.com/offstage-dev/offstage/internal/server/wire"
	"github.com/offstage-dev/offstage/protocol"
)

func (c *connection) screenshot(_ context.Context, m wire.Fields) (any, error) {
	id, err := c.knownLeaseOf(m)
	if err != nil {
		return nil, err
	}
	png, err := c.server.Broker.Screenshot(c.clientCtx, broker.Subject{Lease: id, Desktop: m.True("desktop")})
	return map[string]any{"png": png}, err
}

func (c *connection) ui(_ context.Context, m wire.Fields) (any, error) {
	site := c.server.shareHTTP()
	return map[string]any{"url": signin.Link(cmp.Or(site.PublicURL, site.URL), site.Token, m.True("once"))}, nil
}

// link does not call shareHTTP, because the broker need not serve the link for longer than its lease.
func (c *connection) link(_ context.Context, m wire.Fields) (any, error) {
	id, err := c.leaseOf(m)
	if err != nil {
		return nil, err
	}
	only, err := c.server.Broker.Only(id)
	if err != nil {
		return nil, err
	}
	site := c.server.HTTP
	signer := signin.Signer{Secret: site.Token}.ForLease(int64(id), only.Taken())
	return map[string]any{"url": signer.Link(cmp.Or(site.PublicURL, site.URL), m.True("once"))}, nil
}

func (c *connection) keepPages(ctx context.Context, m wire.Fields) (any, error) {
	id, err := c.leaseOf(m)
	if err != nil {
		return nil, err
	}
	var awakeMS int64
	if err := m.Decode(wire.Into{"awake_ms": &awakeMS}); err != nil {
		return nil, err
	}
	return nil, c.server.Broker.KeepPages(ctx, id, awakeMS)
}

// shareHTTP returns the HTTP address to give to a client, after calling the SharingHTTP hook.
func (s *Server) shareHTTP() protocol.HTTP {
	if s.SharingHTTP != nil {
		s.SharingHTTP()
	}
	return s.HTTP
}

package client

import (
	"context"
	"errors"

	"github.com/offstage-dev/offstage/protocol"
)

type leaseRef struct {
	Lease int64 `json:"lease"`
}

// Lease takes a lease. If ctx ends first the request is withdrawn, and a grant
// that was already on its way is given back.
func (c *Client) Lease(ctx context.Context, request protocol.LeaseRequest) (protocol.Grant, error) {
	var grant protocol.Grant
	if err := c.supports(request); err != nil {
		return grant, err
	}
	id, replies, err := c.send("lease", request)
	if err != nil {
		return grant, err
	}
	err = c.await(ctx, replies, &grant)
	if ctx.Err() != nil && errors.Is(err, ctx.Err()) {
		go c.withdraw(context.WithoutCancel(ctx), id, replies)
	}
	return grant, err
}

func (c *Client) withdraw(ctx context.Context, id int64, replies <-chan reply) {
	_ = c.Call(ctx, "cancel", map[string]int64{"request": id}, nil)
	var late protocol.Grant
	if c.await(ctx, replies, &late) == nil {
		_ = c.Release(ctx, late.Lease)
	}
}

// Attach makes this connection one more keeper of a live lease, as if it had taken it.
func (c *Client) Attach(ctx context.Context, lease int64) (protocol.Grant, error) {
	var grant protocol.Grant
	err := c.Call(ctx, "attach", leaseRef{lease}, &grant)
	return grant, err
}

// Hold keeps a lease for as long as a process runs, across restarts of the broker too.
func (c *Client) Hold(ctx context.Context, request protocol.HoldRequest) error {
	return c.Call(ctx, "hold", request, nil)
}

// Release gives up this connection's claim. The lease ends once its held processes have.
func (c *Client) Release(ctx context.Context, lease int64) error {
	return c.Call(ctx, "release", leaseRef{lease}, nil)
}

// Status returns who has what, and who waits.
func (c *Client) Status(ctx context.Context) (protocol.Status, error) {
	var status protocol.Status
	err := c.Call(ctx, "status", nil, &status)
	return status, err
}

// Watch asks for events. The channel is closed when the connection ends; a
// reader that falls 1,024 events behind misses the newer ones.
func (c *Client) Watch(ctx context.Context, request protocol.WatchRequest) (<-chan protocol.Event, error) {
	return c.events, c.Call(ctx, "watch", request, nil)
}

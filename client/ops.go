package client

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"slices"

	"github.com/offstage-dev/offstage/protocol"
)

type leaseRef struct {
	Lease int64 `json:"lease"`
}

// Lease requests a lease. If ctx ends or the broker freezes before the reply arrives, the request is
// withdrawn, and a lease that is granted anyway is released.
func (c *Client) Lease(ctx context.Context, request protocol.LeaseRequest) (protocol.Grant, error) {
	var grant protocol.Grant
	if err := c.supports(request); err != nil {
		return grant, err
	}
	if request.Folder == "" && slices.Contains(c.hello.Features, "names") {
		request.Folder, _ = os.Getwd()
	}
	if request.StablePorts != nil && request.Folder != "" {
		request.Folder = realPath(request.Folder)
	}
	id, replies, err := c.send("lease", request)
	if err != nil {
		return grant, err
	}
	if err = c.awaitAnswer(ctx, replies, &grant); err == nil {
		grant.Warnings = append(grant.Warnings, c.ignoredPreferences(request)...)
	}
	if ctx.Err() != nil && errors.Is(err, ctx.Err()) || errors.Is(err, ErrNoAnswer) {
		go c.withdraw(context.WithoutCancel(ctx), id, replies)
	}
	return grant, err
}

// realPath returns the same path for a folder however it is reached, so that the folder always has the same stable ports.
func realPath(folder string) string {
	if full, err := filepath.Abs(folder); err == nil {
		folder = full
	}
	if resolved, err := filepath.EvalSymlinks(folder); err == nil {
		return resolved
	}
	return folder
}

func (c *Client) withdraw(ctx context.Context, id int64, replies <-chan reply) {
	_, _, _ = c.send("cancel", map[string]int64{"request": id})
	var late protocol.Grant
	if _, err := c.await(ctx, replies, &late, nil); err == nil {
		_ = c.Release(ctx, late.Lease)
	}
}

// Attach makes this connection an additional holder of an existing lease, as if it had requested the lease itself.
func (c *Client) Attach(ctx context.Context, lease int64) (protocol.Grant, error) {
	var grant protocol.Grant
	err := c.Call(ctx, "attach", leaseRef{lease}, &grant)
	return grant, err
}

// Hold keeps a lease alive for as long as a process runs, even across restarts of the broker.
func (c *Client) Hold(ctx context.Context, request protocol.HoldRequest) error {
	return c.Call(ctx, "hold", request, nil)
}

// Release gives up this connection's claim on a lease. The lease ends once the processes that hold it have exited.
func (c *Client) Release(ctx context.Context, lease int64) error {
	return c.Call(ctx, "release", leaseRef{lease}, nil)
}

// Status returns the broker's current leases, resources and queued requests.
func (c *Client) Status(ctx context.Context) (protocol.Status, error) {
	var status protocol.Status
	err := c.Call(ctx, "status", nil, &status)
	return status, err
}

// Watch subscribes to events. The channel is closed when the connection ends. If the reader falls 1,024
// events behind, newer events are dropped.
func (c *Client) Watch(ctx context.Context, request protocol.WatchRequest) (<-chan protocol.Event, error) {
	return c.events, c.Call(ctx, "watch", request, nil)
}

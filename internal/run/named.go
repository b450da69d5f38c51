package run

import (
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"strconv"

	"github.com/offstage-dev/offstage/client"
	"github.com/offstage-dev/offstage/internal/system/home"
	"github.com/offstage-dev/offstage/protocol"
)

// FindLease returns the id of a lease that is given by id or by name.
func FindLease(ctx context.Context, c *client.Client, lease string) (int64, error) {
	if id, err := strconv.ParseInt(lease, 10, 64); err == nil {
		return id, nil
	}
	var found struct{ Lease int64 }
	if err := c.Call(ctx, "lookup", map[string]string{"lease": lease}, &found); !errors.Is(err, protocol.Unsupported) {
		return found.Lease, err
	}
	status, err := c.Status(ctx) // the stand-in for a remote broker has no lookup op
	if err != nil {
		return 0, err
	}
	for _, l := range slices.Concat(status.Leases, status.BrowserLeases) {
		if l.Name == lease {
			return l.Lease, nil
		}
	}
	return 0, protocol.Errorf(protocol.NoLease, "there is no lease named %.80q; offstage ps lists them", lease)
}

// Open takes an open lease, or finds the one that already has the request's name, and returns its id.
func Open(ctx context.Context, o Options) (int64, error) {
	paths, err := home.Locate(o.Pipe)
	if err != nil {
		return 0, err
	}
	k := &keeper{broker: client.Options{Pipe: paths.Pipe, Name: "offstage open", Warnings: os.Stderr}}
	defer k.close()
	err = k.take(ctx, o, func() []int { return nil }, func(grant protocol.Grant) error {
		if _, err := prepareEnvironment(ctx, o, grant); err != nil {
			return fmt.Errorf("%q: %w", o.Request.Name, err)
		}
		return nil
	})
	return k.grant.Lease, err
}

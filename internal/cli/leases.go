package cli

import (
	"context"
	"errors"
	"strconv"
	"strings"

	"github.com/offstage-dev/offstage/client"
	"github.com/offstage-dev/offstage/internal/run"
	"github.com/offstage-dev/offstage/internal/util/text"
	"github.com/offstage-dev/offstage/protocol"
)

// checkLease returns an error if arg is neither a lease's id nor a possible name.
func checkLease(arg string) error {
	if id, _ := strconv.ParseInt(arg, 10, 64); strings.Trim(arg, "0123456789") == "" && (id < 1 || len(arg) > 18) {
		return errors.New(strconv.Quote(text.Clip(arg, 40)) + " is not a lease's number or name; offstage ps lists them")
	}
	return nil
}

// findLease returns the id of the lease that the user gave by id or by name.
func findLease(ctx context.Context, c *client.Client, arg string) (int64, error) {
	if err := checkLease(arg); err != nil {
		return 0, err
	}
	return run.FindLease(ctx, c, arg)
}

// attach makes c a keeper of the lease that the user named, until c is closed.
func attach(ctx context.Context, c *client.Client, lease string) (protocol.Grant, error) {
	id, err := findLease(ctx, c, lease)
	if err != nil {
		return protocol.Grant{}, err
	}
	return c.Attach(ctx, id)
}

//go:build linux

package sway

import (
	"context"
	"os"
	"slices"
	"time"

	"github.com/offstage-dev/offstage/internal/desktop/swayipc"
	"github.com/offstage-dev/offstage/internal/system/proc"
)

// askTimeout limits the wait for a compositor or an X server that does not answer.
const askTimeout = 30 * time.Second

// windows lists the windows that are not our own, as those of services that the bus started are. A nil compositor
// has none.
func (c *compositor) windows(ctx context.Context) ([]swayipc.Window, error) {
	if c == nil {
		return nil, nil
	}
	ctx, cancel := context.WithTimeout(ctx, askTimeout)
	defer cancel()
	sway, err := swayipc.Dial(ctx, c.display)
	if err != nil {
		return nil, err
	}
	defer sway.Close()
	// Sway takes a turn of its loop to accept the connection, in which it also notices the programs that have died.
	layout, err := sway.Layout()
	if err != nil {
		return nil, err
	}
	return slices.DeleteFunc(swayipc.ConfirmX(ctx, c.env, layout.Windows), func(w swayipc.Window) bool {
		return slices.Contains(proc.Ancestors(w.PID), os.Getpid())
	}), nil
}

func (c *compositor) awaitEmpty(ctx context.Context) error {
	if c == nil {
		return nil
	}
	events, err := swayipc.Dial(ctx, c.display)
	if err != nil {
		return err
	}
	defer events.Close()
	for err = events.Subscribe(); err == nil; err = events.AwaitEvent() {
		if windows, err := c.windows(ctx); len(windows) == 0 {
			return err
		}
	}
	return err
}

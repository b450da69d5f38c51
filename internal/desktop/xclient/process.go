//go:build linux

package xclient

import (
	"context"
	"time"

	"github.com/jezek/xgb/res"
	"github.com/jezek/xgb/xproto"

	"github.com/offstage-dev/offstage/internal/system/proc"
)

const (
	// idleGap is how long a process must sleep without waking to count as idle.
	idleGap = 2 * time.Millisecond
	// busyLimit is how long a program that is never idle, such as a game, is given to read its events. It is long
	// because xterm can spend seconds on finding fonts for a few characters.
	busyLimit = 10 * time.Second
	// blindWait is how long a program is given if its process cannot be seen.
	blindWait = 250 * time.Millisecond
)

// PID returns the process that owns a window, as the X server sees it, or 0 if the server cannot tell.
func (c *Conn) PID(w xproto.Window) int {
	if _, known := c.X.Extensions["X-Resource"]; !known && res.Init(c.X) != nil {
		return 0
	}
	reply, err := res.QueryClientIds(c.X, 1, []res.ClientIdSpec{{Client: uint32(w), Mask: res.ClientIdMaskLocalClientPID}}).Reply()
	if err != nil || len(reply.Ids) == 0 || len(reply.Ids[0].Value) == 0 {
		return 0
	}
	return int(reply.Ids[0].Value[0])
}

// awaitIdle waits until the process that owns w has slept through a round trip to the server. Unread events, or a
// reply that it was waiting for, would have woken it.
func (c *Conn) awaitIdle(ctx context.Context, w xproto.Window, limit time.Duration) error {
	pid := c.PID(w)
	before, visible := proc.ActivityOf(pid)
	if !visible {
		return Pause(ctx, blindWait)
	}
	for began := time.Now(); time.Since(began) < limit; {
		if err := c.Sync(); err != nil {
			return err
		}
		if err := Pause(ctx, idleGap); err != nil {
			return err
		}
		if err := c.Sync(); err != nil {
			return err
		}
		now, alive := proc.ActivityOf(pid)
		if changed := now != before; !alive || !changed && !now.Busy || changed && time.Since(began) > busyLimit {
			return nil
		}
		before = now
	}
	return ErrTimeout
}

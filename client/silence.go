package client

import (
	"context"
	"time"

	"github.com/offstage-dev/offstage/internal/system/frozen"
)

// ErrNoAnswer means that the broker is frozen. The error that wraps it names the broker's pid.
// The connection stays open, so its leases are still there if the broker resumes.
var ErrNoAnswer = frozen.Err

// awaitAnswer is await, but fails with ErrNoAnswer if the broker freezes. Only a client
// with an unanswered request checks on the broker, so an idle one never wakes it.
func (c *Client) awaitAnswer(ctx context.Context, replies <-chan reply, result any) error {
	// Count the silence in ticks, to exclude any time during which this process was itself suspended.
	const step = 500 * time.Millisecond
	ticker := time.NewTicker(step)
	defer ticker.Stop()
	var silence time.Duration
	for received := c.received.Load(); ; {
		if done, err := c.await(ctx, replies, result, ticker.C); done {
			return err
		}
		if latest := c.received.Load(); latest != received {
			received, silence = latest, 0
			continue
		}
		if silence += step; silence >= frozen.PingInterval {
			c.ping()
		}
		if err := c.peer.Load().Check(silence); err != nil {
			return err
		}
	}
}

// ping sends a ping op, unless the previous one is still unanswered. Any reply shows that the broker is
// alive, including an older broker's unknown-op error.
func (c *Client) ping() {
	if c.pinging.Swap(true) {
		return
	}
	go func() {
		defer c.pinging.Store(false)
		if _, replies, err := c.send("ping", nil); err == nil {
			_, _ = c.await(context.Background(), replies, nil, nil)
		}
	}()
}

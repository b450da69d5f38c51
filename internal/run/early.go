package run

import (
	"context"
	"errors"

	"github.com/offstage-dev/offstage/client"
	"github.com/offstage-dev/offstage/protocol"
)

// startingDesktop follows a desktop that was lent before it was ready.
type startingDesktop struct {
	failed chan struct{} // closed if the desktop did not start
	done   chan struct{} // closed once the outcome is known
	err    error
}

// followDesktop asks the broker to say when the lease's desktop is ready, unless it was ready when it was lent.
func followDesktop(ctx context.Context, c *client.Client, grant protocol.Grant) *startingDesktop {
	d := &startingDesktop{failed: make(chan struct{}), done: make(chan struct{})}
	if !grant.Starting {
		close(d.done)
		return d
	}
	go func() {
		defer close(d.done)
		// Any other error is about the broker or the lease, and the desktop may be fine.
		if err := c.Call(ctx, "ready", map[string]int64{"lease": grant.Lease}, nil); errors.Is(err, protocol.Desktop) {
			d.err = err
			close(d.failed)
		}
	}()
	return d
}

// failure returns why the desktop did not start, or nil. If that is not known yet and wait is set, it calls
// beforeWaiting and waits.
func (d *startingDesktop) failure(wait bool, beforeWaiting func()) error {
	select {
	case <-d.done:
	case <-d.failed:
	default:
		if !wait {
			return nil
		}
		beforeWaiting()
		<-d.done
	}
	return d.err
}

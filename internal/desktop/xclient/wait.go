//go:build linux

package xclient

import (
	"context"
	"errors"
	"net"
	"time"

	"github.com/jezek/xgb"
)

// windDown is how long a cancelled task has to undo its work.
const windDown = time.Second

// ErrTimeout means that another program did not answer in time.
var ErrTimeout = errors.New("no answer")

// cutAfter closes the socket soon after ctx ends. Nothing else can end the wait for a server that is stopped, or that
// a client has grabbed.
func cutAfter(ctx context.Context, socket net.Conn) (stop func() bool) {
	return context.AfterFunc(ctx, func() { _ = socket.SetDeadline(time.Now().Add(windDown)) })
}

// Await waits for an event that matches, and discards the others.
func (c *Conn) Await(ctx context.Context, limit time.Duration, matches func(xgb.Event) bool) error {
	timeout := time.After(limit)
	for {
		select {
		case event, ok := <-c.Events:
			if !ok {
				return ErrDisconnected
			}
			if matches(event) {
				return nil
			}
		case <-timeout:
			return ErrTimeout
		case <-ctx.Done():
			return ctx.Err()
		}
	}
}

// DiscardEvents drops the unread events. On a long-lived connection they would otherwise crowd out an awaited one.
func (c *Conn) DiscardEvents() {
	for range len(c.Events) {
		<-c.Events
	}
}

// Pause waits for d, or until ctx ends.
func Pause(ctx context.Context, d time.Duration) error {
	select {
	case <-time.After(d):
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}

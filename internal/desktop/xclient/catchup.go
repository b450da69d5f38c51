//go:build linux

package xclient

import (
	"context"
	"errors"
	"time"

	"github.com/jezek/xgb"
	"github.com/jezek/xgb/xproto"
)

const (
	// courtesy limits a wait that only makes the next command more likely to see the effect of this one.
	courtesy = 2 * time.Second
	// wmPatience is how long the window manager has to act on a click, before other input follows it. It may be far
	// behind, because it registers all its shortcuts again whenever typing borrows a key.
	wmPatience = 30 * time.Second
)

// Settle gives the window manager, and then the program that has the focus, time to act on the input so far. It is no
// error if they are too busy.
func (c *Conn) Settle(ctx context.Context) error {
	err := c.askWM(ctx, courtesy)
	if err == nil || errors.Is(err, ErrTimeout) {
		_, err = c.AwaitReader(ctx, c.KeyWindow(), courtesy)
	}
	if err != nil && !errors.Is(err, ErrTimeout) {
		return err
	}
	return c.Sync()
}

// AwaitWM gives the window manager, if there is one, time to handle its events. It holds a click back while it moves
// the focus, so keys that followed at once would reach the window that had the focus before.
// A window manager that has once run out of time gets little, until it answers again.
func (c *Conn) AwaitWM(ctx context.Context) error {
	limit := wmPatience
	if c.wmSilent {
		limit = courtesy
	}
	err := c.askWM(ctx, limit)
	if c.wmSilent = errors.Is(err, ErrTimeout); c.wmSilent {
		return nil
	}
	return err
}

// askWM sends the window manager a request, and returns ErrTimeout unless it answers within limit.
func (c *Conn) askWM(ctx context.Context, limit time.Duration) error {
	const request = "_NET_REQUEST_FRAME_EXTENTS" // the one request that is answered and changes nothing
	if !c.HasWM() || !c.Lists(c.Root, "_NET_SUPPORTED", request) {
		return nil
	}
	probe, err := c.NewWindow()
	if err != nil {
		return err
	}
	defer xproto.DestroyWindow(c.X, probe)
	c.TellWM(probe, request)
	return c.Await(ctx, limit, func(event xgb.Event) bool {
		changed, ok := event.(xproto.PropertyNotifyEvent)
		return ok && changed.Window == probe
	})
}

// AwaitReader waits until the program that owns w has handled the events that it has been sent, or w has gone. It
// returns ErrTimeout if that takes longer than limit.
//
// The result is certain if the program answers pings, as GTK, Qt and Chromium do. For others, such as xterm, it is
// inferred from the state of the process.
func (c *Conn) AwaitReader(ctx context.Context, w xproto.Window, limit time.Duration) (certain bool, err error) {
	lineage := c.lineage(w)
	for _, outer := range lineage {
		if c.Lists(outer, "WM_PROTOCOLS", "_NET_WM_PING") {
			// A toolkit may answer as it reads its events, and act on them afterwards. It has done both by the
			// time that it reads a second ping.
			if certain, err = c.ping(ctx, outer, limit); certain {
				return c.ping(ctx, outer, limit)
			}
			return false, err
		}
	}
	if len(lineage) == 0 {
		return false, c.Sync()
	}
	return false, c.awaitIdle(ctx, w, limit)
}

func (c *Conn) ping(ctx context.Context, w xproto.Window, limit time.Duration) (answered bool, err error) {
	// The answer is sent to the root, for the window manager. Qt uses the first of these masks, and others the second.
	if err := c.Listen(c.Root, xproto.EventMaskStructureNotify|xproto.EventMaskSubstructureNotify); err != nil {
		return false, err
	}
	if c.Listen(w, xproto.EventMaskStructureNotify) != nil {
		return false, c.Sync() // the window has gone
	}
	if c.pings++; c.pings == 1 {
		c.pings = uint32(time.Now().UnixMicro()) // so that a late answer to an earlier connection does not count
	}
	kind := uint32(c.Atom("_NET_WM_PING"))
	xproto.SendEvent(c.X, false, w, xproto.EventMaskNoEvent, c.message(w, "WM_PROTOCOLS", kind, c.pings, uint32(w)))
	err = c.Await(ctx, limit, func(event xgb.Event) bool {
		switch event := event.(type) {
		case xproto.ClientMessageEvent:
			answered = event.Data.Data32[0] == kind && event.Data.Data32[1] == c.pings
		case xproto.DestroyNotifyEvent:
			return event.Window == w
		}
		return answered
	})
	return answered, err
}

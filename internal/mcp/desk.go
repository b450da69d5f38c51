package mcp

import (
	"context"
	"errors"
	"fmt"
	"os"
	"sync/atomic"
	"time"

	"github.com/offstage-dev/offstage/client"
	"github.com/offstage-dev/offstage/internal/desktop/drive"
	"github.com/offstage-dev/offstage/protocol"
)

// queueTimeout limits the wait for a free desktop. Many hosts give up on a call after a minute.
const queueTimeout = 45 * time.Second

// endedNotice tells the model why the screen is not as it left it.
const endedNotice = "Your earlier desktop was ended from outside, and its programs with it. You now have a new one."

// desk is the server's lease, and its connection to the broker.
type desk struct {
	options Options
	// turn is a lock that a cancelled call can stop waiting for. Calls use the desktop one at a time, so that each
	// screenshot shows the effect of its own call.
	turn chan struct{}
	// grant is nil until a desktop has been taken. It can be read without the turn.
	grant  atomic.Pointer[protocol.Grant]
	client *client.Client
}

func newDesk(o Options) *desk { return &desk{options: o, turn: make(chan struct{}, 1)} }

// seat is the desktop, for the length of one call.
type seat struct {
	client *client.Client
	protocol.Grant
	// replaced means that the desktop is new, because the one that earlier calls used has ended.
	replaced bool
}

// use calls do with the desktop, which it takes first if need be.
func (d *desk) use(ctx context.Context, do func(seat) (reply, error)) (reply, error) {
	select {
	case d.turn <- struct{}{}:
		defer func() { <-d.turn }()
	case <-ctx.Done():
		return nil, ctx.Err()
	}
	s, err := d.sit(ctx)
	if errors.Is(err, client.ErrLost) { // the broker has restarted since the last call
		s, err = d.sit(ctx)
	}
	if err != nil {
		return nil, err
	}
	content, err := do(s)
	switch {
	case s.replaced && err != nil:
		return nil, fmt.Errorf("%s %w", endedNotice, err)
	case s.replaced:
		return append(sayf(endedNotice), content...), nil
	}
	return content, err
}

// operate is like use, for a call that needs the pointer, keyboard, windows or clipboard.
func (d *desk) operate(ctx context.Context, use drive.Use, do func(seat, drive.Desktop) (reply, error)) (reply, error) {
	if err := drive.Supported(use); err != nil {
		return nil, err
	}
	return d.use(ctx, func(s seat) (reply, error) {
		desktop, err := drive.Of(s.Grant, use)
		if err != nil {
			return nil, err
		}
		return do(s, desktop)
	})
}

func (d *desk) sit(ctx context.Context) (s seat, err error) {
	if d.client == nil {
		if d.client, err = client.Connect(ctx, d.options.Broker); err != nil {
			return s, err
		}
	}
	s.client = d.client
	defer func() {
		if errors.Is(err, client.ErrLost) {
			_ = d.client.Close()
			d.client = nil
		}
	}()
	if held := d.grant.Load(); held != nil {
		if s.Grant, err = s.client.Attach(ctx, held.Lease); !errors.Is(err, protocol.NoLease) {
			return s, err
		}
		s.replaced = true
	}
	if s.Grant, err = d.take(ctx); err == nil {
		d.grant.Store(new(s.Grant))
	}
	return s, err
}

// take takes a lease that lasts as long as this process, even across restarts of the broker.
func (d *desk) take(ctx context.Context) (protocol.Grant, error) {
	request := protocol.LeaseRequest{Tag: "offstage mcp", Open: true, Log: true, AnySlot: true, WaitMS: queueTimeout.Milliseconds()}
	request.DPI = d.options.DPI
	request.DesktopKind, request.Scale = d.options.DesktopKind, d.options.Scale
	if drive.Supported(drive.Input) == nil { // other systems' desktops have no choice of screen or window manager
		request.WM, request.Screen = true, d.options.Screen
	}
	grant, err := d.client.Lease(ctx, request)
	if errors.Is(err, protocol.WaitTimeout) {
		return grant, fmt.Errorf("every desktop is in use. Try again later, or tell the user, who can see them with offstage ps: %w", err)
	} else if err != nil {
		return grant, fmt.Errorf("no desktop could be started, which the user may have to fix: %w", err)
	}
	if err = d.client.Hold(ctx, protocol.HoldRequest{Lease: grant.Lease, PID: os.Getpid()}); err != nil {
		_ = d.client.Call(context.WithoutCancel(ctx), "end", protocol.EndRequest{Lease: grant.Lease}, nil)
	}
	return grant, err
}

package local

import (
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"time"

	"github.com/offstage-dev/offstage/internal/browser"
	"github.com/offstage-dev/offstage/internal/browser/chromium"
	"github.com/offstage-dev/offstage/internal/browser/devtools"
	"github.com/offstage-dev/offstage/internal/desktop"
	"github.com/offstage-dev/offstage/internal/proc"
	"github.com/offstage-dev/offstage/internal/shim/control"
	"github.com/offstage-dev/offstage/protocol"
)

const (
	screen = "1280x1024x24"
	// throwawayLinger is how long a throwaway with no holder waits for a broker to return. A profile's browser waits an idle TTL.
	throwawayLinger = 3 * time.Second
)

// Start launches a browser. If it fails, it has cleared up by the time it says so.
func (a *Allocator) Start(ctx context.Context, s browser.Surface) (browser.Handle, error) {
	path, err := chromium.Find(a.opts.Path)
	if err != nil {
		return browser.Handle{}, err
	}
	unlock, err := a.lockProfile(ctx, s.Profile)
	if err != nil {
		return browser.Handle{}, err
	}
	defer unlock()
	fresh := s.Profile != "" && !a.shelf.Has(s.Profile)
	in := &instance{Surface: s, quiet: true}
	a.change(func() { a.running[s.ID] = in })

	handle, err := a.launch(ctx, in, Order{Surface: s, Path: path})
	if err != nil {
		ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), closePatience)
		defer cancel()
		if a.stop(ctx, s.ID) == nil && fresh {
			_, _ = a.shelf.Remove(s.Profile) // it never held a login
		}
		return browser.Handle{}, err
	}
	a.change(func() { in.Handle, in.quiet = handle, false })
	go a.watch(s.ID, a.find(s.ID).shim)
	return handle, nil
}

func (a *Allocator) launch(ctx context.Context, in *instance, order Order) (handle browser.Handle, err error) {
	s, place := order.Surface, a.scratchOf(order.Surface.ID)
	order.Scratch, order.Data, order.Linger = string(place), place.data(), min(a.opts.IdleTTL, throwawayLinger)
	order.Args = a.flags(chromium.Automated(s.Headless))
	if err := os.MkdirAll(place.data(), 0o700); err != nil {
		return handle, fmt.Errorf("cannot make the browser's folder: %w", err)
	}
	var cookies devtools.Cookies
	if s.Profile != "" {
		order.Linger = a.opts.IdleTTL
		order.Data, err = a.shelf.Open(s.Profile)
	} else if s.CopyOf != "" {
		cookies, err = a.copyProfile(ctx, s.CopyOf, order.Data)
	}
	if err != nil {
		return handle, err
	}
	shim, err := control.Launch(ctx, role, a.shimsDir())
	if err != nil {
		return handle, err
	}
	a.change(func() { in.shim = shim })

	// Even a headless browser must not find the user's own bus.
	order.Env = map[string]string{"DBUS_SESSION_BUS_ADDRESS": "disabled:"}
	if !s.Headless {
		if order.Desktop, order.Env, err = a.takeDesktop(ctx, in); err != nil {
			return handle, err
		}
		a.desktops.Keep(order.Desktop, []proc.ID{shim.ID}, time.Time{})
	}
	if handle, err = control.Call[browser.Handle](ctx, shim, "Browser1.Start", order); err != nil || len(cookies) == 0 {
		return handle, err
	}
	return handle, devtools.With(ctx, handle.Endpoint, func(c *devtools.Conn, ctx context.Context) error { return c.SetCookies(ctx, cookies) })
}

// flags puts the user's after ours, where they win.
func (a *Allocator) flags(ours []string) []string {
	if os.Geteuid() == 0 { // Chromium refuses to run as root with its sandbox
		ours = append(ours, "--no-sandbox")
	}
	return slices.Concat(ours, a.opts.Args)
}

// takeDesktop prepares the first of the browsers' desktops that is neither taken nor dirty.
func (a *Allocator) takeDesktop(ctx context.Context, in *instance) (string, map[string]string, error) {
	for n := 1; ; n++ {
		name, taken := fmt.Sprint(a.opts.Prefix, "browser-", n), false
		a.change(func() {
			if taken = a.hasDesktop(name); !taken {
				in.desktop = name
			}
		})
		if taken {
			continue
		}
		switch env, err := a.desktops.Prepare(ctx, name, desktop.Spec{Screen: screen}); {
		case errors.Is(err, desktop.ErrDirty):
		case errors.Is(err, desktop.ErrUnsupported):
			return "", nil, protocol.Errorf(protocol.Unsupported, "%s, so ask for a headless one: %v", browser.NeedsDesktop, err)
		case err != nil:
			return "", nil, fmt.Errorf("%s, which a headless one does not: %w", browser.NeedsDesktop, err)
		default:
			return name, env, nil
		}
	}
}

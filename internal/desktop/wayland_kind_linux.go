package desktop

import (
	"context"
	"fmt"
	"net"

	"github.com/offstage-dev/offstage/internal/desktop/drive"
	"github.com/offstage-dev/offstage/internal/desktop/picture"
	"github.com/offstage-dev/offstage/internal/desktop/sway"
	"github.com/offstage-dev/offstage/internal/desktop/vnc"
	"github.com/offstage-dev/offstage/internal/desktop/wayland"
	"github.com/offstage-dev/offstage/internal/desktop/xvfb"
	"github.com/offstage-dev/offstage/internal/shim/control"
	"github.com/offstage-dev/offstage/protocol"
)

// waylandKind holds Wayland desktops. Each is a compositor under a shim, whose code is in package sway.
type waylandKind struct{ shimKind }

var _ supervisor = (*waylandKind)(nil)

func openWayland(opts Options) (*waylandKind, []Found, error) {
	opts.Registry = opts.Registry.Wayland()
	k := &waylandKind{shimKind{opts: opts, role: sway.Role}}
	k.sweep = func() {
		xvfb.SweepFolders()
		sway.SweepDisplays()
	}
	k.prepare = prepareWayland
	found, err := k.adopt()
	return k, found, err
}

func prepareWayland(ctx context.Context, s *control.Shim, o order) (prepared, error) {
	return control.Ask[prepared](ctx, s, "Desktop1.Prepare", sway.Request{Name: o.name, Kind: o.Kind, Screen: o.Screen, Scale: o.Scale})
}

func (*waylandKind) Accepts(spec Spec) bool { return spec.Kind == protocol.Wayland }

// PrepareEarly never returns early, because a window that came before the keyboard would start without the focus.
func (k *waylandKind) PrepareEarly(ctx context.Context, name string, spec Spec) (map[string]string, AwaitReady, error) {
	env, err := k.Prepare(ctx, name, spec)
	return env, nil, err
}

func (k *waylandKind) env(ctx context.Context, name string) (map[string]string, error) {
	s, err := k.running(name)
	if err != nil {
		return nil, err
	}
	return control.Ask[map[string]string](ctx, s, "Desktop1.Env", control.None{})
}

// Share serves the viewer from this process, so it needs no VNC server to be installed.
func (k *waylandKind) Share(ctx context.Context, name string) (net.Conn, error) {
	env, err := k.env(ctx, name)
	if err != nil {
		return nil, fmt.Errorf("cannot share desktop %s: %w", name, err)
	}
	ctx, stop := context.WithCancel(ctx)
	screen, err := wayland.OpenScreen(ctx, env["WAYLAND_DISPLAY"])
	if err != nil {
		stop()
		return nil, fmt.Errorf("cannot share desktop %s: %w", name, err)
	}
	ours, theirs := net.Pipe()
	go func() {
		defer stop()
		defer ours.Close()
		defer screen.Close()
		_ = vnc.Serve(ours, screen, stop) // the viewer reports that the stream has ended
	}()
	return theirs, nil
}

func (k *waylandKind) Film(ctx context.Context, name string, film picture.Film) error {
	env, err := k.env(ctx, name)
	if err != nil {
		return err
	}
	return sway.Film(ctx, env["WAYLAND_DISPLAY"], film)
}

func (k *waylandKind) Controls(ctx context.Context, name string) (drive.Controls, error) {
	env, err := k.env(ctx, name)
	if err != nil {
		return nil, fmt.Errorf("cannot take over desktop %s: %w", name, err)
	}
	return drive.WaylandControls(ctx, env)
}

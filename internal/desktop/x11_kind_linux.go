package desktop

import (
	"context"
	"errors"
	"slices"

	"github.com/offstage-dev/offstage/internal/desktop/x11"
	"github.com/offstage-dev/offstage/internal/desktop/xvfb"
	"github.com/offstage-dev/offstage/internal/shim/control"
)

// x11Kind holds X11 desktops. Each is an X server under a shim, whose code is in package x11.
type x11Kind struct{ shimKind }

var _ supervisor = (*x11Kind)(nil)

func openX11(opts Options) (*x11Kind, []Found, error) {
	k := &x11Kind{shimKind{opts: opts, role: x11.Role, sweep: xvfb.SweepFolders}}
	k.prepare = k.prepareX11
	found, err := k.adopt()
	return k, found, err
}

// Accepts takes the requests that name no kind, because X11 is the default on Linux.
func (*x11Kind) Accepts(spec Spec) bool { return spec.Kind == "" }

func (k *x11Kind) prepareX11(ctx context.Context, s *control.Shim, o order) (prepared, error) {
	request := x11.Request{Name: o.name, Screen: o.Screen, WM: o.WM, DPI: o.DPI, Xvfb: k.opts.XvfbPath, Early: o.early}
	if k.opts.Slots {
		request.Slot = slices.Index(k.opts.Names, o.name) + 1
	}
	result, err := control.Ask[x11.Prepared](ctx, s, "Desktop1.Prepare", request)
	if err == nil && !result.Dirty && result.DPI != request.DPI {
		err = errors.New("its shim is too old to set a resolution")
	}
	return prepared{Env: result.Env, Dirty: result.Dirty, Starting: result.Starting}, err
}

// PrepareEarly starts a desktop. It can return early only if the X server accepts sockets that are already listening.
func (k *x11Kind) PrepareEarly(ctx context.Context, name string, spec Spec) (map[string]string, AwaitReady, error) {
	if k.Has(name) || spec.WM {
		env, err := k.Prepare(ctx, name, spec)
		return env, nil, err
	}
	result, s, err := k.start(ctx, order{name: name, Spec: spec, early: true})
	if !result.Starting {
		env, err := k.retry(ctx, order{name: name, Spec: spec}, result.Env, err)
		return env, nil, err
	}
	go func() {
		<-s.Done()
		xvfb.RemoveSocket(result.Env["DISPLAY"]) // in case the shim was killed
	}()
	return result.Env, func(ctx context.Context) error {
		_, err := control.Ask[control.None](ctx, s, "Desktop1.AwaitReady", control.None{})
		if err != nil && !errors.Is(err, context.Canceled) {
			k.discard(ctx, name, s, err)
		}
		return err
	}, nil
}

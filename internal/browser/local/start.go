package local

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"time"

	"github.com/offstage-dev/offstage/internal/browser"
	"github.com/offstage-dev/offstage/internal/desktop"
	"github.com/offstage-dev/offstage/internal/shim/control"
	"github.com/offstage-dev/offstage/internal/system/hint"
	"github.com/offstage-dev/offstage/internal/system/proc"
	"github.com/offstage-dev/offstage/protocol"
)

// throwawayLinger is how long a throwaway with no holder waits for a new broker. A browser with a profile waits for the
// idle TTL instead.
const throwawayLinger = 3 * time.Second

// Start launches a browser. If it fails, it cleans up before it returns.
func (a *Allocator) Start(ctx context.Context, s browser.Surface) (browser.Handle, error) {
	preset := a.opts.Catalog.Presets[s.Preset]
	paths, err := a.engine(s.Engine).programs(ctx, preset.Path)
	if err != nil && preset.Path != "" {
		return browser.Handle{}, fmt.Errorf("preset %s: %w", s.Preset, err)
	} else if err != nil {
		return browser.Handle{}, err
	}
	unlock, err := a.lockProfile(ctx, s.Profile)
	if err != nil {
		return browser.Handle{}, err
	}
	defer unlock()
	if err := cmp.Or(a.checkEngine(s.Profile, s.Engine), a.checkEngine(s.CopyOf, s.Engine)); err != nil {
		return browser.Handle{}, err
	}
	if s.Private && s.CopyOf != "" {
		if s.CopyOf, err = a.stillToCopy(s); err != nil {
			return browser.Handle{}, err
		}
	}
	fresh := s.Profile != "" && !a.profiles.Has(s.Profile)
	in := &instance{Surface: s, quiet: true}
	a.change(func() { a.running[s.ID] = in })

	handle, err := a.launch(ctx, in, StartRequest{
		Surface: s, Paths: paths, Args: a.opts.Catalog.ArgsFor(s.Options), Extensions: preset.Extensions, Logins: s.Logins,
	})
	if err == nil && s.Private && s.CopyOf != "" {
		err = os.WriteFile(filepath.Join(a.profiles.Dir(s.Profile), copiedMarker), nil, 0o600)
	}
	if err != nil {
		if ctx.Err() == nil && (control.Interrupted(err) || a.lostDesktop(ctx, in)) {
			err = fmt.Errorf("%w: %w", browser.ErrInterrupted, err)
		}
		ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), closeTimeout)
		defer cancel()
		if a.stop(ctx, s.ID) == nil && fresh {
			_, _ = a.profiles.Remove(s.Profile) // it never held a login
		}
		return browser.Handle{}, err
	}
	a.change(func() { in.Handle, in.quiet = handle, false })
	go a.watch(s.ID, a.find(s.ID).shim)
	return handle, nil
}

// copiedMarker is the file that shows that a private profile has all that it was to copy, including the cookies.
const copiedMarker = "offstage-copied"

// stillToCopy returns "" if a parked copy already has its data. Otherwise it erases what an interrupted copy has left,
// and returns the profile to copy.
func (a *Allocator) stillToCopy(s browser.Surface) (profile string, err error) {
	if _, err := os.Stat(filepath.Join(a.profiles.Dir(s.Profile), copiedMarker)); err == nil {
		return "", nil
	}
	_, err = a.profiles.Remove(s.Profile)
	return s.CopyOf, err
}

// lostDesktop reports whether the desktop on which a browser was started has died since.
func (a *Allocator) lostDesktop(ctx context.Context, in *instance) bool {
	return desktop.Scrubs && in.onDesktop && !a.desktops.Check(ctx, in.desktop)
}

func (a *Allocator) launch(ctx context.Context, in *instance, request StartRequest) (handle browser.Handle, err error) {
	s, scratchDir := request.Surface, a.scratchOf(request.Surface.ID)
	request.Scratch, request.Data, request.Linger = string(scratchDir), scratchDir.data(), min(a.opts.IdleTTL, throwawayLinger)
	if err := os.MkdirAll(string(scratchDir), 0o700); err != nil {
		return handle, fmt.Errorf("cannot make the browser's folder: %w", err)
	}
	engine := a.engine(s.Engine)
	var held unsaved
	if s.Profile != "" {
		if !s.Private {
			request.Linger = a.opts.IdleTTL
		}
		request.Data, err = a.profiles.OpenAs(s.Profile, s.Engine)
	}
	if err == nil && s.CopyOf != "" {
		held, err = a.copyProfile(ctx, s.CopyOf, request.Data)
	}
	if err == nil {
		err = engine.prepare(&request)
	}
	if err != nil {
		return handle, err
	}
	launch := control.LaunchSmall
	if s.NeedsLogins() {
		launch = control.Launch // only the broker's binary has the relay that such a proxy needs
	}
	shim, err := launch(ctx, role, a.shims())
	if err != nil {
		return handle, err
	}
	a.change(func() { in.shim = shim })

	// Even a headless browser must not connect to the user's own D-Bus session bus.
	request.Env = map[string]string{"DBUS_SESSION_BUS_ADDRESS": "disabled:"}
	if !s.Headless {
		if request.Desktop, request.Env, err = a.takeDesktop(ctx, in); err != nil {
			return handle, err
		}
		a.change(func() { in.onDesktop = true })
		a.desktops.Keep(request.Desktop, []proc.ID{shim.ID}, time.Time{})
	}
	started, err := control.Ask[Started](ctx, shim, "Browser1.Start", request)
	if control.IsAnswer(err) {
		err = browser.WithCause(err, askCause(ctx, shim, err))
	}
	if err == nil && started.Path != request.Paths[0] {
		a.host.Logf("%s has no usable sandbox, so %s is used instead", request.Paths[0], started.Path)
		a.change(func() { a.sandboxed = started.Path })
	}
	if handle = started.Handle; err != nil || len(held.cookies) == 0 {
		return handle, err
	}
	return handle, a.opts.Cookies.SetCookies(ctx, handle.Endpoint, held.cookies)
}

// takeDesktop prepares the first of the browsers' desktops that is neither taken nor dirty.
func (a *Allocator) takeDesktop(ctx context.Context, in *instance) (string, map[string]string, error) {
	// Without a window manager a client cannot maximize the window, but everything else works.
	_, noWM := hint.Find("openbox")
	width, height := in.Size()
	wanted := desktop.Spec{Screen: fmt.Sprintf("%dx%dx24", width, height), WM: noWM == nil && runtime.GOOS == "linux"}
	if in.Wayland {
		wanted = desktop.Spec{Screen: wanted.Screen, Kind: protocol.Wayland, Scale: in.Scale}
	}
	for n := 1; ; n++ {
		name, taken := fmt.Sprint(a.opts.Prefix, "browser-", n), false
		a.change(func() {
			if a.silent > 0 { // a browser whose shim has not answered could have any of the usual names
				name += "-" + in.ID
			}
			if taken = a.hasDesktop(name); !taken {
				in.desktop = name
			}
		})
		if taken {
			continue
		}
		switch env, err := a.desktops.Prepare(ctx, name, wanted); {
		case errors.Is(err, desktop.ErrDirty):
		case errors.Is(err, desktop.ErrUnsupported):
			refusal := protocol.Errorf(protocol.Unsupported, "%v, so ask for a headless one: %v", browser.ErrNoDesktop, err)
			return "", nil, browser.WithCause(refusal, browser.ErrNoDesktop)
		case err != nil:
			return "", nil, fmt.Errorf("%w, which a headless one does not: %w", browser.ErrNoDesktop, err)
		default:
			return name, env, nil
		}
	}
}

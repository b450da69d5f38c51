//go:build linux

package x11

import (
	"context"
	"errors"
	"fmt"

	"github.com/offstage-dev/offstage/internal/desktop/session"
	"github.com/offstage-dev/offstage/internal/desktop/xvfb"
	"github.com/offstage-dev/offstage/internal/system/hint"
	"github.com/offstage-dev/offstage/internal/system/proc"
)

// startSession creates what is private to one lease: a copy of the cookie, a runtime folder and a session bus.
func (d *Desktop) startSession() (_ map[string]string, err error) {
	// The folder gets a new name each time. Otherwise the previous lease could read the new cookie through its
	// old XAUTHORITY.
	d.folder.Remove()
	if d.folder, err = xvfb.NewFolder(); err != nil {
		return nil, err
	}
	if err := d.useCookie(); err != nil {
		return nil, err
	}
	env, err := d.server.Admit(d.folder)
	if err != nil {
		return nil, err
	}
	if err := session.MakeRuntimeDir(d.folder.Path, env); err != nil {
		return nil, err
	}
	bus, err := d.parts.StartBus(env)
	env[session.Bus] = bus
	return env, err
}

func (d *Desktop) startWM(env map[string]string) error {
	openbox, err := hint.Find("openbox")
	if err != nil {
		return fmt.Errorf("a window manager was asked for, but %w", err)
	}
	v, err := connect(context.Background(), d.server)
	if err != nil {
		return err
	}
	defer v.close()
	wm, output, err := d.parts.Start("window manager", proc.Command{
		Path: openbox, Args: []string{openbox, "--sm-disable"},
		// Ignore the user's Openbox configuration, so that every desktop behaves the same.
		Env: session.Environ(env, map[string]string{"XDG_CONFIG_HOME": d.dir, "XDG_CACHE_HOME": d.dir}),
	})
	if err != nil {
		return err
	}
	// The window manager may have found the first test window while starting up. The second shows that it
	// handles new windows.
	for range 2 {
		if err := v.awaitManaged(wm.Done()); errors.Is(err, errWMEnded) {
			return output.Explain(fmt.Sprintf("the window manager exited with status %d", wm.Wait()))
		} else if err != nil {
			return err
		}
	}
	return nil
}

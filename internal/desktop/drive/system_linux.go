package drive

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/offstage-dev/offstage/internal/desktop/clipboard"
	"github.com/offstage-dev/offstage/internal/desktop/keyboard"
	"github.com/offstage-dev/offstage/internal/desktop/keysym"
	"github.com/offstage-dev/offstage/internal/desktop/xclient"
)

// queryTimeout limits a call that only asks the server something.
const queryTimeout = 30 * time.Second

var errNoFocus = errors.New("no window has the focus, so the text would be lost; wait for a window, then click it or focus it")

// Supported returns an error if this system's desktops cannot be used in that way.
func Supported(Use) error { return nil }

// x11 is an X desktop. Each call has a connection of its own, so that whatever it claims ends with it.
type x11 struct{ env map[string]string }

func open(env map[string]string) Desktop {
	if env["WAYLAND_DISPLAY"] != "" {
		return compositor{env}
	}
	return x11{env}
}

func (d x11) connected(ctx context.Context, do func(*xclient.Conn) error) error {
	c, err := xclient.Dial(ctx, d.env)
	if err != nil {
		return err
	}
	defer c.Close()
	if err = do(c); err == nil {
		err = c.Sync() // the methods that look at windows report nothing but a lack of them
	}
	return c.Explain(ctx, err)
}

// query is like connected, with a time limit.
func (d x11) query(ctx context.Context, do func(*xclient.Conn) error) error {
	ctx, cancel := context.WithTimeoutCause(ctx, queryTimeout,
		fmt.Errorf("the desktop did not answer for %s; a frozen program may have grabbed its X server", queryTimeout))
	defer cancel()
	return d.connected(ctx, do)
}

// input is like connected, but first waits for its turn at the pointer and keyboard.
func (d x11) input(ctx context.Context, do func(*xclient.Conn) error) error {
	return d.connected(ctx, func(c *xclient.Conn) error {
		if err := c.TakeInput(ctx); err != nil {
			return err
		}
		return do(c)
	})
}

func (d x11) Press(ctx context.Context, chords []keysym.Chord) error {
	return d.input(ctx, func(c *xclient.Conn) error {
		if err := focusSomething(ctx, c); err != nil {
			return err
		}
		return keyboard.Press(ctx, c, chords)
	})
}

func (d x11) Type(ctx context.Context, keys []keysym.Sym) error {
	return d.input(ctx, func(c *xclient.Conn) error {
		if err := focusSomething(ctx, c); err != nil {
			return err
		}
		if c.KeyWindow() == 0 || c.HasWM() && c.Focused() == 0 {
			return errNoFocus
		}
		return keyboard.Type(ctx, c, keys)
	})
}

func (d x11) Clipboard(ctx context.Context) (text string, err error) {
	err = d.query(ctx, func(c *xclient.Conn) (err error) {
		text, err = clipboard.Read(ctx, c)
		return err
	})
	return text, err
}

func (d x11) SetClipboard(ctx context.Context, text string) (<-chan struct{}, error) {
	released := make(chan struct{})
	if text == "" {
		close(released)
		return released, d.query(ctx, clipboard.Clear)
	}
	// The connection outlasts the call, so ctx may cancel it only until the text is held.
	holding, cancel := context.WithCancel(context.WithoutCancel(ctx))
	defer context.AfterFunc(ctx, cancel)()
	held := make(chan error, 2)
	go func() {
		defer close(released)
		defer cancel()
		held <- d.connected(holding, func(c *xclient.Conn) error {
			holder, err := clipboard.Hold(holding, c, text)
			if err == nil {
				held <- nil
				holder.Serve(holding)
			}
			return err
		})
	}()
	return released, <-held
}

package drive

import (
	"context"
	"fmt"
	"strings"
	"time"

	"github.com/jezek/xgb/xproto"

	"github.com/offstage-dev/offstage/internal/desktop/xclient"
)

const (
	// focusTimeout is how long a window may take to accept the focus.
	focusTimeout = 5 * time.Second
	// focusGrace is how long keys wait for any window to get the focus.
	focusGrace = time.Second
	focusPoll  = 5 * time.Millisecond
)

func (d x11) Windows(ctx context.Context) ([]Window, error) {
	windows := []Window{}
	err := d.query(ctx, func(c *xclient.Conn) error {
		ids := c.TopLevels()
		focused := c.Focused()
		for _, id := range ids {
			if w, exists := describe(c, id); exists {
				w.Focused = id == focused
				windows = append(windows, w)
			}
		}
		return nil
	})
	return windows, err
}

func describe(c *xclient.Conn, id xproto.Window) (w Window, exists bool) {
	size, err := xproto.GetGeometry(c.X, xproto.Drawable(id)).Reply()
	if err != nil {
		return w, false
	}
	place, err := xproto.TranslateCoordinates(c.X, id, c.Root, 0, 0).Reply()
	if err != nil {
		return w, false
	}
	title := c.Property(id, "_NET_WM_NAME")
	if len(title) == 0 {
		title = c.Property(id, "WM_NAME")
	}
	_, class, _ := strings.Cut(xclient.Text(c.Property(id, "WM_CLASS")), "\x00") // the instance's name comes first
	return Window{
		ID: uint32(id), Title: xclient.Text(title), Class: strings.TrimRight(class, "\x00"), PID: c.PID(id),
		X: int(place.DstX), Y: int(place.DstY), Width: int(size.Width), Height: int(size.Height),
		Minimized: c.Lists(id, "_NET_WM_STATE", "_NET_WM_STATE_HIDDEN"),
	}, true
}

func (d x11) Focus(ctx context.Context, w Window) error {
	id := xproto.Window(w.ID)
	return d.input(ctx, func(c *xclient.Conn) error {
		if c.HasWM() {
			const onBehalfOfUser = 2 // a window manager may ignore a program's own request
			c.TellWM(id, "_NET_ACTIVE_WINDOW", onBehalfOfUser)
		} else {
			xproto.ConfigureWindow(c.X, id, xproto.ConfigWindowStackMode, []uint32{xproto.StackModeAbove})
			c.GiveFocus(id)
		}
		for deadline := time.Now().Add(focusTimeout); c.Focused() != id; {
			if time.Now().After(deadline) {
				return notFocused(w)
			}
			if err := xclient.Pause(ctx, focusPoll); err != nil {
				return err
			}
		}
		return c.Settle(ctx)
	})
}

func notFocused(w Window) error {
	return fmt.Errorf("the window %.80q did not take the focus; it may have closed, or have a dialog that must be answered first", w.Title)
}

// focusPointed gives the focus to the window that is about to be clicked, if there is no window manager to do so.
func focusPointed(c *xclient.Conn) {
	if !c.HasWM() {
		if w := c.Pointed(); w != 0 {
			c.GiveFocus(w)
		}
	}
}

// focusSomething makes sure that keys have somewhere to go. Without a window manager they go to the window under the
// pointer, if there is one, and some programs ignore them until they are given the focus.
func focusSomething(ctx context.Context, c *xclient.Conn) error {
	if c.HasWM() {
		// The focus may be on its way to a new window, or from one that has just closed.
		err := c.AwaitWM(ctx)
		for deadline := time.Now().Add(focusGrace); err == nil && c.Focused() == 0 && len(c.TopLevels()) > 0 && time.Now().Before(deadline); {
			err = xclient.Pause(ctx, focusPoll)
		}
		return err
	}
	w := keyReader(c)
	if w == 0 {
		return nil
	}
	c.GiveFocus(w)
	return c.Settle(ctx)
}

// keyReader returns the window that should receive keys on a desktop with no window manager, or 0.
func keyReader(c *xclient.Conn) xproto.Window {
	if tops := c.TopLevels(); c.KeyWindow() == 0 && len(tops) > 0 {
		return tops[0]
	}
	return c.Focused()
}

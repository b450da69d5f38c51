package drive

import (
	"context"
	"fmt"
	"hash/crc32"
	"image"

	"github.com/offstage-dev/offstage/internal/desktop/keysym"
	"github.com/offstage-dev/offstage/internal/desktop/swayipc"
	"github.com/offstage-dev/offstage/internal/desktop/wayland"
	"github.com/offstage-dev/offstage/internal/desktop/xclient"
)

// compositor is a Wayland desktop. Each call has connections of its own, so that whatever it claims ends with them.
type compositor struct{ env map[string]string }

func (d compositor) display() string { return d.env["WAYLAND_DISPLAY"] }

// explain returns the reason why ctx ended in place of err, because the end of ctx cuts the connections.
func explain(ctx context.Context, err error) error {
	if err != nil && ctx.Err() != nil {
		return context.Cause(ctx)
	}
	return err
}

// query calls do with a time limit.
func (d compositor) query(ctx context.Context, do func(context.Context) error) error {
	ctx, cancel := context.WithTimeoutCause(ctx, queryTimeout, fmt.Errorf("the desktop did not answer for %s; its compositor may be frozen", queryTimeout))
	defer cancel()
	return explain(ctx, do(ctx))
}

func (d compositor) layout(ctx context.Context) (layout swayipc.Layout, err error) {
	err = d.query(ctx, func(ctx context.Context) error {
		sway, err := swayipc.Dial(ctx, d.display())
		if err == nil {
			defer sway.Close()
			layout, err = sway.Layout()
		}
		return err
	})
	return layout, err
}

func (d compositor) Size(ctx context.Context) (image.Point, error) {
	layout, err := d.layout(ctx)
	return layout.Screen, err
}

func (d compositor) Checksum(ctx context.Context) (sum uint32, err error) {
	err = d.query(ctx, func(ctx context.Context) error {
		screen, err := wayland.Picture(ctx, d.display())
		if err == nil {
			sum = crc32.ChecksumIEEE(screen.Pix)
		}
		return err
	})
	return sum, err
}

func (d compositor) Windows(ctx context.Context) ([]Window, error) {
	windows := []Window{}
	err := d.query(ctx, func(ctx context.Context) error {
		layout, err := d.layout(ctx)
		for _, w := range swayipc.ConfirmX(ctx, d.env, layout.Windows) {
			windows = append(windows, Window{
				ID: w.ID, Title: w.Title, Class: w.Class, PID: w.PID, Focused: w.Focused, Minimized: w.Hidden,
				X: w.Content.Min.X, Y: w.Content.Min.Y, Width: w.Content.Dx(), Height: w.Content.Dy(),
			})
		}
		return err
	})
	return windows, err
}

// input waits for its turn at the pointer and keyboard, and calls do.
func (d compositor) input(ctx context.Context, do func(*hands) error) error {
	h, err := reach(ctx, d.env)
	if err != nil {
		return explain(ctx, err)
	}
	defer h.Close()
	return h.turn(ctx, func() error { return do(h) })
}

func (d compositor) Focus(ctx context.Context, w Window) error {
	return d.input(ctx, func(h *hands) error {
		refusal := h.sway.Run(fmt.Sprintf("[con_id=%d] focus", w.ID))
		if err := h.look(); err != nil {
			return err
		} else if refusal != nil || h.layout.Focused().ID != w.ID {
			return notFocused(w)
		}
		return h.settle(ctx)
	})
}

func (d compositor) Press(ctx context.Context, chords []keysym.Chord) error {
	return d.input(ctx, func(h *hands) error {
		for i := range chords { // one by one, because each may open the menu or window that the next is meant for
			if err := h.seat.Press(chords[i:i+1], true); err != nil {
				return err
			} else if err := h.settle(ctx); err != nil {
				return err
			}
		}
		return nil
	})
}

func (d compositor) Type(ctx context.Context, keys []keysym.Sym) error {
	return d.input(ctx, func(h *hands) error {
		if h.layout.Focused().ID == 0 {
			return errNoFocus
		} else if err := h.seat.Hold(nil); err != nil {
			return err
		} else if err := h.typeKeys(ctx, keys); err != nil {
			return err
		}
		return h.settle(ctx)
	})
}

// pointing moves the pointer to the first of the points, and calls do with the grip's modifiers held.
func (d compositor) pointing(ctx context.Context, points []image.Point, with Grip, do func(*hands) error) error {
	return d.input(ctx, func(h *hands) error {
		if err := checkPoints(points, h.layout.Screen); err != nil {
			return err
		}
		if err := h.move(points[0]); err != nil {
			return err
		}
		if err := h.Hold(with.Modifiers); err != nil {
			return err
		}
		if err := do(h); err != nil {
			return err
		}
		if err := h.Hold(nil); err != nil {
			return err
		}
		return h.settle(ctx)
	})
}

func (d compositor) Move(ctx context.Context, to image.Point) error {
	return d.pointing(ctx, []image.Point{to}, Grip{}, func(*hands) error { return nil })
}

func (d compositor) Click(ctx context.Context, at image.Point, count int, with Grip) error {
	if err := checkCount("clicks", count, MaxClicks); err != nil {
		return err
	}
	return d.pointing(ctx, []image.Point{at}, with, func(h *hands) error { return h.tap(ctx, with.Button, count) })
}

func (d compositor) Scroll(ctx context.Context, at image.Point, notches int, with Grip) error {
	if err := checkCount("notches", notches, MaxNotches); err != nil {
		return err
	}
	return d.pointing(ctx, []image.Point{at}, with, func(h *hands) error { return h.tap(ctx, with.Button, notches) })
}

func (d compositor) Drag(ctx context.Context, from, to image.Point, with Grip) error {
	return d.pointing(ctx, []image.Point{from, to}, with, func(h *hands) error {
		if err := h.seat.Button(byte(with.Button), true); err != nil {
			return err
		}
		err := h.settle(ctx)
		for step := 1; step <= dragSteps && err == nil; step++ {
			if err = h.move(from.Add(to.Sub(from).Mul(step).Div(dragSteps))); err == nil {
				err = xclient.Pause(ctx, dragPause)
			}
		}
		if err == nil {
			err = h.settle(ctx)
		}
		if err != nil {
			return err // the seat releases the button
		}
		return h.seat.Button(byte(with.Button), false)
	})
}

func (d compositor) Clipboard(ctx context.Context) (text string, err error) {
	err = d.query(ctx, func(ctx context.Context) error {
		c, err := wayland.Dial(ctx, d.display())
		if err != nil {
			return err
		}
		defer c.Close()
		content, err := c.Clipboard()
		text = xclient.Text(content)
		return err
	})
	return text, err
}

func (d compositor) SetClipboard(ctx context.Context, text string) (<-chan struct{}, error) {
	// The connection outlasts the call, so ctx may cancel it only until the text is held.
	holding, cancel := context.WithCancel(context.WithoutCancel(ctx))
	released := make(chan struct{})
	return released, d.query(ctx, func(ctx context.Context) error {
		defer context.AfterFunc(ctx, cancel)()
		c, err := wayland.Dial(holding, d.display())
		if err != nil {
			close(released)
			return err
		}
		serve, err := c.SetClipboard(text)
		go func() {
			defer close(released)
			defer c.Close()
			serve()
		}()
		return err
	})
}

package drive

import (
	"context"
	"errors"
	"fmt"
	"image"
	"time"

	"github.com/jezek/xgb/xproto"

	"github.com/offstage-dev/offstage/internal/desktop/keysym"
	"github.com/offstage-dev/offstage/internal/desktop/seat"
	"github.com/offstage-dev/offstage/internal/desktop/swayipc"
	"github.com/offstage-dev/offstage/internal/desktop/wayland"
	"github.com/offstage-dev/offstage/internal/desktop/xclient"
	"github.com/offstage-dev/offstage/internal/system/proc"
)

const (
	// readPatience is how long a program may take to read one batch of input. The next batch has to wait for that,
	// because a compositor disconnects a program that falls too far behind.
	readPatience = 30 * time.Second
	// courtesy limits a wait that only makes the next command more likely to see the effect of this one.
	courtesy = 2 * time.Second
	// methodPatience is how long a program has to notice a new input method.
	methodPatience = 10 * time.Second
	// blindPause is how long a program is given if its process cannot be seen.
	blindPause = 100 * time.Millisecond
	// readPoll is how often a program is looked at meanwhile.
	readPoll = 2 * time.Millisecond
	// tapBatch is how many notches of the wheel are sent before the program has to catch up.
	tapBatch = 20
)

// hands is one user's connection to the pointer and keyboard of a Wayland desktop.
type hands struct {
	env  map[string]string
	seat *seat.Client
	sway *swayipc.Conn
	// layout is the screen as look last saw it.
	layout    swayipc.Layout
	pointer   *image.Point // nil until it has been moved
	modifiers keysym.Chord
}

// WaylandControls takes the controls of the Wayland desktop that env names. They stop working when ctx ends.
func WaylandControls(ctx context.Context, env map[string]string) (Controls, error) {
	h, err := reach(ctx, env)
	if err != nil {
		return nil, err
	}
	return h, nil
}

func reach(ctx context.Context, env map[string]string) (h *hands, err error) {
	h = &hands{env: env}
	if h.seat, err = seat.Dial(ctx, env["WAYLAND_DISPLAY"]); err != nil {
		return nil, err
	}
	if h.sway, err = swayipc.Dial(ctx, env["WAYLAND_DISPLAY"]); err != nil {
		h.seat.Close()
		return nil, err
	}
	return h, nil
}

// Close disconnects, and the seat then releases what is down.
func (h *hands) Close() {
	h.seat.Close()
	h.sway.Close()
}

// look updates the layout. By the time that it returns, sway has also sent earlier input on to the programs.
func (h *hands) look() (err error) {
	h.layout, err = h.sway.Layout()
	return err
}

// turn calls do while nobody else is sending input, so the lease's holder and a person take turns.
func (h *hands) turn(ctx context.Context, do func() error) error {
	err := h.seat.Take(ctx)
	if err == nil {
		defer h.seat.Yield()
		if err = h.look(); err == nil {
			err = do()
		}
	}
	return explain(ctx, err)
}

func (h *hands) Hold(modifiers keysym.Chord) error {
	if len(modifiers)+len(h.modifiers) == 0 {
		return nil // leave those of another user alone
	}
	h.modifiers = modifiers
	return h.seat.Hold(modifiers)
}

func (h *hands) Press(ctx context.Context, key keysym.Sym) error {
	return h.turn(ctx, func() error { return h.seat.Press([]keysym.Chord{{key}}, false) })
}

func (h *hands) Type(ctx context.Context, keys []keysym.Sym) error {
	return h.turn(ctx, func() error { return h.typeKeys(ctx, keys) })
}

func (h *hands) Move(to image.Point) {
	if h.look() == nil {
		last := h.layout.Screen.Sub(image.Pt(1, 1))
		_ = h.move(image.Pt(min(max(to.X, 0), last.X), min(max(to.Y, 0), last.Y))) // the next call reports a lost connection
	}
}

// move puts the pointer a quarter of the way into a pixel, so that a program gets that pixel whether it rounds or not.
func (h *hands) move(to image.Point) error {
	const parts = 256 // of one of sway's units
	fine := func(pixel int) int { return int((float64(pixel) + 0.25) / h.layout.Scale * parts) }
	h.pointer = &to
	return h.seat.Move(image.Pt(fine(to.X), fine(to.Y)), h.layout.Units.Mul(parts))
}

func (h *hands) Button(ctx context.Context, button Button, down bool) error {
	return h.turn(ctx, func() error { return h.seat.Button(byte(button), down) })
}

func (h *hands) Scroll(ctx context.Context, direction Button, notches int) error {
	return h.turn(ctx, func() error { return h.tap(ctx, direction, notches) })
}

func (h *hands) tap(ctx context.Context, button Button, times int) error {
	for sent := 0; sent < times; sent += tapBatch {
		if sent > 0 {
			if err := h.catchUp(ctx, h.pointed); errors.Is(err, xclient.ErrTimeout) {
				return fmt.Errorf("the program under the pointer read no input for %s; check that it is not frozen", readPatience)
			} else if err != nil {
				return err
			}
		}
		if err := h.seat.Tap(byte(button), uint8(min(times-sent, tapBatch))); err != nil {
			return err
		}
	}
	return nil
}

// pointed returns the window under the pointer if this user has moved it, and otherwise the one that has the focus.
func (h *hands) pointed(l swayipc.Layout) swayipc.Window {
	if h.pointer == nil {
		return l.Focused()
	}
	return l.At(*h.pointer)
}

// catchUp waits until the program of the window that pick chooses has read its input.
func (h *hands) catchUp(ctx context.Context, pick func(swayipc.Layout) swayipc.Window) error {
	if err := h.look(); err != nil {
		return err
	}
	return h.awaitReader(ctx, pick(h.layout), readPatience, false)
}

// settle gives a program time to act on the input so far. It is no error if the program is too busy.
func (h *hands) settle(ctx context.Context) error { return h.settleOn(ctx, h.pointed) }

// settleOn is like settle, for the program of the window that pick chooses.
func (h *hands) settleOn(ctx context.Context, pick func(swayipc.Layout) swayipc.Window) error {
	err := h.look()
	if err == nil {
		err = h.awaitReader(ctx, pick(h.layout), courtesy, true)
	}
	if errors.Is(err, xclient.ErrTimeout) {
		return nil
	}
	return err
}

// awaitReader waits until a window's program has read its events, and if idle is set, until it has stopped running too.
// It returns xclient.ErrTimeout if that takes longer than limit.
func (h *hands) awaitReader(ctx context.Context, w swayipc.Window, limit time.Duration, idle bool) error {
	if w.ID == 0 {
		return nil
	} else if w.X != 0 {
		return h.awaitXReader(ctx, xproto.Window(w.X), limit)
	}
	// It takes two looks in a row, because a program may pass an event from one of its threads to another.
	for began, quiet := time.Now(), 0; quiet < 2; {
		unread, known := wayland.Unread(h.env["WAYLAND_DISPLAY"], w.PID)
		activity, visible := proc.ActivityOf(w.PID)
		switch {
		case !visible:
			return xclient.Pause(ctx, blindPause)
		case known && !unread && !idle:
			return nil
		case !unread && !activity.Busy:
			quiet++
		case time.Since(began) > limit:
			return xclient.ErrTimeout
		default:
			quiet = 0
		}
		if err := xclient.Pause(ctx, readPoll); err != nil {
			return err
		}
	}
	return nil
}

func (h *hands) awaitXReader(ctx context.Context, w xproto.Window, limit time.Duration) error {
	x, err := xclient.Dial(ctx, h.env) // by the end of the handshake, Xwayland has passed the input on
	if err != nil {
		return err
	}
	defer x.Close()
	_, err = x.AwaitReader(ctx, w, limit)
	return err
}

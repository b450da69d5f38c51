package drive

import (
	"context"
	"image"

	"github.com/jezek/xgb/xproto"

	"github.com/offstage-dev/offstage/internal/desktop/keyboard"
	"github.com/offstage-dev/offstage/internal/desktop/keysym"
	"github.com/offstage-dev/offstage/internal/desktop/xclient"
)

type x11Controls struct {
	c        *xclient.Conn
	keyboard *keyboard.Live
	buttons  map[Button]bool
	// tidy gives back the keys that typing has borrowed.
	tidy func()
}

// X11Controls takes the controls of the X desktop that DISPLAY and XAUTHORITY name. They stop working a moment after
// ctx ends, which leaves time to close them.
func X11Controls(ctx context.Context, env map[string]string) (Controls, error) {
	c, err := xclient.Dial(ctx, env)
	if err != nil {
		return nil, err
	}
	if err := c.EnableInput(); err != nil {
		c.Close()
		return nil, err
	}
	x := &x11Controls{c: c, keyboard: keyboard.NewLive(c), buttons: map[Button]bool{}}
	x.tidy = func() { _ = x.turn(ctx, func() error { return x.keyboard.Tidy(ctx) }) }
	return x, nil
}

// turn calls do while nobody else is sending input, so the lease's holder and the person take turns.
func (x *x11Controls) turn(ctx context.Context, do func() error) error {
	err := x.c.TakeInput(ctx)
	if err == nil {
		x.c.DiscardEvents()
		err = do()
		x.c.YieldInput()
	}
	return x.c.Explain(ctx, err)
}

// typing is like turn, and first gives some window the focus if there is no window manager to do so.
func (x *x11Controls) typing(ctx context.Context, do func() error) error {
	return x.turn(ctx, func() error {
		if !x.c.HasWM() {
			if w := keyReader(x.c); w != 0 {
				x.c.GiveFocus(w)
			}
		}
		return do()
	})
}

func (x *x11Controls) Hold(modifiers keysym.Chord) error { return x.keyboard.Hold(modifiers) }

func (x *x11Controls) Press(ctx context.Context, key keysym.Sym) error {
	return x.typing(ctx, func() error { return x.keyboard.Press(ctx, key) })
}

func (x *x11Controls) Type(ctx context.Context, keys []keysym.Sym) error {
	return x.typing(ctx, func() error { return x.keyboard.Type(ctx, keys) })
}

func (x *x11Controls) Move(to image.Point) {
	last := screenOf(x.c).Max
	x.c.MovePointer(min(max(to.X, 0), last.X-1), min(max(to.Y, 0), last.Y-1))
}

func (x *x11Controls) Button(ctx context.Context, button Button, down bool) error {
	return x.turn(ctx, func() error {
		if x.buttons[button] = down; down {
			focusPointed(x.c)
			x.c.Fake(xproto.ButtonPress, byte(button))
		} else {
			x.c.Fake(xproto.ButtonRelease, byte(button))
		}
		return x.c.AwaitWM(ctx)
	})
}

func (x *x11Controls) Scroll(ctx context.Context, direction Button, notches int) error {
	return x.turn(ctx, func() error { return tap(ctx, x.c, direction, notches) })
}

func (x *x11Controls) Close() {
	for button, down := range x.buttons {
		if down {
			x.c.Fake(xproto.ButtonRelease, byte(button))
		}
	}
	_ = x.keyboard.Hold(nil)
	if x.keyboard.Borrows() {
		x.tidy()
	}
	x.c.Close()
}

//go:build linux

package keyboard

import (
	"context"
	"slices"
	"time"

	"github.com/jezek/xgb/xproto"

	"github.com/offstage-dev/offstage/internal/desktop/keysym"
	"github.com/offstage-dev/offstage/internal/desktop/xclient"
)

// tidyPatience is how long Tidy waits for a program to read the last keys.
const tidyPatience = 2 * time.Second

// Live types for a person, a key at a time. It does not wait for the program after each call, and keeps the keys that
// it has borrowed until Tidy, so most letters of another alphabet cost no more than those of the layout.
type Live struct {
	c       *xclient.Conn
	held    []xproto.Keycode
	borrows bool
}

// NewLive returns a keyboard on which nothing is held.
func NewLive(c *xclient.Conn) *Live { return &Live{c: c} }

// Hold presses modifiers, and releases those of the previous call that are not among them.
func (l *Live) Hold(modifiers keysym.Chord) error {
	codes, err := modifierCodes(l.c, modifiers)
	for _, code := range l.held {
		if !slices.Contains(codes, code) {
			l.c.Fake(xproto.KeyRelease, byte(code))
		}
	}
	// Press them all, because another client may have released some. The server ignores a modifier that is down.
	press(l.c, codes)
	l.held = codes
	return err
}

// Type is like the function Type.
func (l *Live) Type(ctx context.Context, keys []keysym.Sym) error {
	if err := releaseAll(l.c); err != nil {
		return err
	}
	return l.Press(ctx, keys...)
}

// Press presses and releases each key, with the modifiers that are held and without the desktop's locks.
func (l *Live) Press(ctx context.Context, keys ...keysym.Sym) error {
	return withoutLocks(l.c, func() error {
		m, err := readKeymap(l.c)
		if err != nil {
			return err
		}
		_, err = m.strike(ctx, singly(keys))
		l.borrows = m.anyBorrowed()
		return err
	})
}

// Borrows reports whether Tidy has anything to do.
func (l *Live) Borrows() bool { return l.borrows }

// Tidy gives back the borrowed keys, if the program that has the focus is known to have read them.
func (l *Live) Tidy(ctx context.Context) error {
	if certain, err := l.c.AwaitReader(ctx, l.c.KeyWindow(), tidyPatience); err != nil || !certain {
		return err
	}
	m, err := readKeymap(l.c)
	if err != nil {
		return err
	}
	return m.giveBack()
}

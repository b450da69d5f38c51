//go:build linux

// Package keyboard types on an X desktop. Call TakeInput on a connection before passing it to this package.
//
// A key event carries only the number of a key. To type a character that the layout lacks, this package assigns it to
// one of the twenty or so unused keys. A program looks a key up when it handles the event, which may be much later, so
// a key is given a new meaning only after the program has caught up.
package keyboard

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/jezek/xgb/xproto"

	"github.com/offstage-dev/offstage/internal/desktop/keysym"
	"github.com/offstage-dev/offstage/internal/desktop/xclient"
)

const (
	// patience is how long a program may take to read one batch of keys.
	patience = 30 * time.Second
	// maxBatch limits how far ahead of the program the typing gets, and so how much arrives after a cancellation.
	maxBatch = 200
)

// Type types keys, as keysym.OfText returns them, into the window that has the focus. Caps Lock, the chosen layout
// and keys that were left pressed make no difference.
func Type(ctx context.Context, c *xclient.Conn, keys []keysym.Sym) error {
	if err := releaseAll(c); err != nil {
		return err
	}
	return withoutLocks(c, func() error { return send(ctx, c, singly(keys)) })
}

func withoutLocks(c *xclient.Conn, do func() error) error {
	x, err := openXKB(c)
	if err != nil {
		return err
	}
	restore, err := x.suspendLocks()
	if err != nil {
		return err
	}
	defer restore()
	return do()
}

// singly makes a chord of each key.
func singly(keys []keysym.Sym) []keysym.Chord {
	chords := make([]keysym.Chord, len(keys))
	for i := range keys {
		chords[i] = keys[i : i+1]
	}
	return chords
}

// Press presses and releases each chord in turn, as a person would.
func Press(ctx context.Context, c *xclient.Conn, chords []keysym.Chord) error {
	for _, chord := range chords {
		// Send them one by one, because each may open the menu or window that the next is meant for.
		if err := send(ctx, c, []keysym.Chord{chord}); err != nil {
			return err
		}
	}
	return nil
}

// Hold presses modifiers, and returns a function that releases them.
func Hold(c *xclient.Conn, modifiers keysym.Chord) (release func(), err error) {
	codes, err := modifierCodes(c, modifiers)
	if err != nil {
		return nil, err
	}
	return press(c, codes), nil
}

func modifierCodes(c *xclient.Conn, modifiers keysym.Chord) ([]xproto.Keycode, error) {
	if len(modifiers) == 0 {
		return nil, nil
	}
	m, err := readKeymap(c)
	if err != nil {
		return nil, err
	}
	if slices.ContainsFunc(modifiers, func(sym keysym.Sym) bool { return m.keys[sym].code == 0 }) {
		return nil, errors.New("the desktop's keyboard layout lacks that modifier; restore the layout with setxkbmap us")
	}
	return m.codes(modifiers), nil
}

func press(c *xclient.Conn, codes []xproto.Keycode) (release func()) {
	for _, code := range codes {
		c.Fake(xproto.KeyPress, byte(code))
	}
	return func() {
		for _, code := range slices.Backward(codes) {
			c.Fake(xproto.KeyRelease, byte(code))
		}
	}
}

// send presses the chords, waits for the program to read them, and gives back the keys that it borrowed.
func send(ctx context.Context, c *xclient.Conn, chords []keysym.Chord) error {
	m, err := readKeymap(c)
	if err != nil {
		return err
	}
	reader, err := m.strike(ctx, chords)
	if err != nil {
		return err
	}
	if m.anyBorrowed() {
		certain, err := awaitReaders(ctx, c, reader)
		if errors.Is(err, xclient.ErrTimeout) {
			return nil // the keys keep their meanings, so the program will read them correctly whenever it does
		}
		// Without certainty it is safer to leave the keys assigned. The next call reuses them.
		if err == nil && certain {
			err = m.giveBack()
		}
		if err != nil {
			return err
		}
	}
	return c.Settle(ctx)
}

// strike presses the chords in batches, each of which needs no more unused keys than there are. It returns the window
// that had the focus before the last batch, and does not wait for that batch to be read.
func (m *keymap) strike(ctx context.Context, chords []keysym.Chord) (reader xproto.Window, err error) {
	total := len(chords)
	for len(chords) > 0 {
		batch, missing := m.plan(chords[:min(len(chords), maxBatch)])
		if len(batch) == 0 {
			return 0, errors.New("the desktop's keyboard layout has no unused key to type that with; restore the layout with setxkbmap us")
		}
		if reader = m.c.KeyWindow(); len(missing) > 0 {
			if err = assign(ctx, m, reader, batch, missing); err != nil {
				break
			}
		}
		for _, chord := range batch {
			press(m.c, m.codes(chord))()
		}
		if chords = chords[len(batch):]; len(chords) > 0 {
			if _, err = awaitReaders(ctx, m.c, reader); err != nil {
				break
			}
		}
	}
	if errors.Is(err, xclient.ErrTimeout) {
		err = fmt.Errorf("the program that has the focus read no keys for %s, so only %d of %d were sent; "+
			"check that it is not frozen", patience, total-len(chords), total)
	}
	return reader, err
}

// assign gives the missing keysyms of a batch to unused keys.
func assign(ctx context.Context, m *keymap, reader xproto.Window, batch []keysym.Chord, missing []keysym.Sym) error {
	if m.inherited { // the program may not have read the keys of an earlier call yet
		if _, err := m.c.AwaitReader(ctx, reader, patience); err != nil {
			return err
		}
	}
	if err := m.borrow(batch, missing); err != nil {
		return err
	}
	// Chromium also looks keys up through a second connection, on which the change could arrive after the keys.
	_, err := m.c.AwaitReader(ctx, reader, patience)
	return err
}

// awaitReaders waits for the window that had the focus before a batch, and for any to which the batch moved it.
func awaitReaders(ctx context.Context, c *xclient.Conn, first xproto.Window) (certain bool, err error) {
	certain, err = c.AwaitReader(ctx, first, patience)
	if now := c.KeyWindow(); err == nil && now != first {
		also, err := c.AwaitReader(ctx, now, patience)
		return certain && also, err
	}
	return certain, err
}

// releaseAll releases the keys that are down, such as a modifier whose holder was killed.
func releaseAll(c *xclient.Conn) error {
	state, err := xproto.QueryKeymap(c.X).Reply()
	if err != nil {
		return err
	}
	for code := range 8 * len(state.Keys) {
		if state.Keys[code/8]&(1<<(code%8)) != 0 {
			c.Fake(xproto.KeyRelease, byte(code))
		}
	}
	return nil
}

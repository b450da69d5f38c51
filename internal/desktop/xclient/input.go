//go:build linux

package xclient

import (
	"context"
	"fmt"
	"time"

	"github.com/jezek/xgb/xproto"
	"github.com/jezek/xgb/xtest"
)

// inputLock names the selection whose owner may send input.
const inputLock = "_OFFSTAGE_INPUT"

// EnableInput prepares for Fake and MovePointer. TakeInput calls it.
func (c *Conn) EnableInput() error {
	if _, enabled := c.X.Extensions["XTEST"]; enabled {
		return nil
	}
	if err := xtest.Init(c.X); err != nil {
		return fmt.Errorf("the desktop's X server takes no input, because it lacks the XTEST extension: %w", err)
	}
	return nil
}

// TakeInput waits until no other Conn is sending input to the desktop, and keeps the others waiting until Close or
// YieldInput. Call it before Fake.
//
// The lock is an X selection, so the server releases it however its holder ends.
func (c *Conn) TakeInput(ctx context.Context) error {
	if err := c.EnableInput(); err != nil {
		return err
	}
	lock := c.Atom(inputLock)
	for {
		xproto.GrabServer(c.X)
		held, err := xproto.GetSelectionOwner(c.X, lock).Reply()
		free := err == nil && held.Owner == xproto.WindowNone
		if free {
			xproto.SetSelectionOwner(c.X, c.Root, lock, xproto.TimeCurrentTime)
		}
		if xproto.UngrabServer(c.X); free || err != nil {
			return err
		}
		if err := Pause(ctx, 10*time.Millisecond); err != nil {
			return err
		}
	}
}

// YieldInput undoes TakeInput.
func (c *Conn) YieldInput() {
	xproto.SetSelectionOwner(c.X, xproto.WindowNone, c.Atom(inputLock), xproto.TimeCurrentTime)
}

// Fake presses or releases a key or a button. The event is xproto.KeyPress, xproto.ButtonRelease or the like.
func (c *Conn) Fake(event, code byte) { xtest.FakeInput(c.X, event, code, 0, 0, 0, 0, 0) }

// MovePointer moves the pointer to a point of the screen.
func (c *Conn) MovePointer(x, y int) {
	xtest.FakeInput(c.X, xproto.MotionNotify, 0, 0, c.Root, int16(x), int16(y), 0)
}

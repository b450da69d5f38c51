//go:build linux

// Package clipboard reads and holds the text on an X desktop's clipboard.
//
// The X server stores no clipboard. The program that copied a text owns the clipboard, and hands the text to each
// program that pastes. The Inter-Client Communication Conventions Manual (ICCCM), section 2, has the protocol.
package clipboard

import (
	"context"
	"errors"
	"fmt"
	"math"
	"time"

	"github.com/jezek/xgb"
	"github.com/jezek/xgb/xproto"

	"github.com/offstage-dev/offstage/internal/desktop/xclient"
)

const (
	// MaxBytes is the size of the largest text that is read.
	MaxBytes = 256 << 20
	// Patience is how long the other program may take over one step of a transfer.
	Patience = 10 * time.Second
)

// The reasons why a clipboard's content is not read.
var (
	ErrNotText = errors.New("the clipboard holds something other than text, such as a picture")
	ErrTooLong = fmt.Errorf("the clipboard's text is over %d MB; have the program save it in a file instead", MaxBytes>>20)
)

// Read returns the clipboard's text, which is "" if the clipboard is empty.
func Read(ctx context.Context, c *xclient.Conn) (string, error) {
	w, err := c.NewWindow()
	if err != nil {
		return "", err
	}
	defer xproto.DestroyWindow(c.X, w)
	for _, format := range []string{"UTF8_STRING", "text/plain;charset=utf-8", "STRING"} {
		owner, err := xproto.GetSelectionOwner(c.X, c.Atom("CLIPBOARD")).Reply()
		if err != nil || owner.Owner == xproto.WindowNone {
			return "", err
		}
		switch text, err := fetch(ctx, c, w, c.Atom(format)); {
		case errors.Is(err, xclient.ErrTimeout):
			return "", fmt.Errorf("the program that holds the clipboard did not answer for %s; check that it is not frozen", Patience)
		case !errors.Is(err, ErrNotText):
			return xclient.Text(text), err
		}
	}
	return "", ErrNotText
}

// fetch asks the owner to put the clipboard in a property of w.
func fetch(ctx context.Context, c *xclient.Conn, w xproto.Window, format xproto.Atom) ([]byte, error) {
	property := c.Atom("_OFFSTAGE_PASTE")
	take := func() (*xproto.GetPropertyReply, error) { // deleting the property asks for the next part, if there is one
		return xproto.GetProperty(c.X, true, w, property, xproto.GetPropertyTypeAny, 0, math.MaxUint32/4).Reply()
	}
	xproto.ConvertSelection(c.X, w, c.Atom("CLIPBOARD"), format, property, xproto.TimeCurrentTime)
	var answer xproto.SelectionNotifyEvent
	err := c.Await(ctx, Patience, func(event xgb.Event) (ok bool) {
		answer, ok = event.(xproto.SelectionNotifyEvent)
		return ok
	})
	if err != nil {
		return nil, err
	} else if answer.Property == xproto.AtomNone {
		return nil, ErrNotText
	}
	first, err := take()
	if err != nil {
		return nil, err
	}
	text, kind := first.Value, first.Type
	if kind == c.Atom("INCR") {
		for text = nil; ; {
			err := c.Await(ctx, Patience, func(event xgb.Event) bool {
				changed, ok := event.(xproto.PropertyNotifyEvent)
				return ok && changed.Atom == property && changed.State == xproto.PropertyNewValue
			})
			if err != nil {
				return nil, err
			}
			part, err := take()
			if err != nil {
				return nil, err
			} else if len(part.Value) == 0 {
				break
			}
			if text, kind = append(text, part.Value...), part.Type; len(text) > MaxBytes {
				return nil, ErrTooLong
			}
		}
	}
	// Some owners, such as xclip, answer every request with whatever they have.
	if kind != format && kind != xproto.AtomString && kind != c.Atom("UTF8_STRING") {
		return nil, ErrNotText
	}
	return text, nil
}

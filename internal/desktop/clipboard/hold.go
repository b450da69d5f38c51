//go:build linux

package clipboard

import (
	"context"
	"math"
	"time"
	"unicode"

	"github.com/jezek/xgb"
	"github.com/jezek/xgb/xproto"

	"github.com/offstage-dev/offstage/internal/desktop/xclient"
)

// partBytes is the most that is sent at once. An X request has room for a little under 256 KB.
const partBytes = 192 << 10

// Holder owns the clipboard.
type Holder struct {
	c         *xclient.Conn
	text      []byte
	since     xproto.Timestamp
	transfers map[destination]*transfer
}

type destination struct {
	window   xproto.Window
	property xproto.Atom
}

// transfer is what remains of a text that is being sent in parts.
type transfer struct {
	format xproto.Atom
	rest   []byte
}

// Clear empties the clipboard.
func Clear(c *xclient.Conn) error {
	return xproto.SetSelectionOwnerChecked(c.X, xproto.WindowNone, c.Atom("CLIPBOARD"), xproto.TimeCurrentTime).Check()
}

// Hold puts text on the clipboard. Call Serve next, because programs that paste wait for it.
//
// The holder names the root as its window, and has none of its own. It therefore does not keep the desktop from being
// cleaned after the lease, and the cleaning disconnects it.
func Hold(ctx context.Context, c *xclient.Conn, text string) (*Holder, error) {
	h := &Holder{c: c, text: []byte(text), transfers: map[destination]*transfer{}}
	var err error
	if h.since, err = serverTime(ctx, c); err != nil {
		return nil, err
	}
	return h, xproto.SetSelectionOwnerChecked(c.X, c.Root, c.Atom("CLIPBOARD"), h.since).Check()
}

// serverTime changes a property, because only an event tells the server's time.
func serverTime(ctx context.Context, c *xclient.Conn) (now xproto.Timestamp, err error) {
	w, err := c.NewWindow()
	if err != nil {
		return 0, err
	}
	defer xproto.DestroyWindow(c.X, w)
	c.SetNumbers(w, xproto.AtomWmName, xproto.AtomCardinal)
	err = c.Await(ctx, Patience, func(event xgb.Event) bool {
		changed, ok := event.(xproto.PropertyNotifyEvent)
		now = changed.Time
		return ok
	})
	return now, err
}

// Serve hands the text to the programs that paste, until something else is copied, the connection ends or ctx does.
func (h *Holder) Serve(ctx context.Context) {
	err := h.c.Await(ctx, math.MaxInt64, func(event xgb.Event) bool {
		h.handle(event)
		_, replaced := event.(xproto.SelectionClearEvent)
		return replaced
	})
	// Finish the pastes that have begun.
	for deadline := time.Now().Add(Patience); len(h.transfers) > 0 && err == nil; {
		err = h.c.Await(ctx, time.Until(deadline), func(event xgb.Event) bool { h.handle(event); return true })
	}
}

func (h *Holder) handle(event xgb.Event) {
	switch event := event.(type) {
	case xproto.SelectionRequestEvent:
		to := destination{event.Requestor, event.Property}
		if to.property == xproto.AtomNone { // as very old programs ask
			to.property = event.Target
		}
		if !h.answer(to, event.Target) {
			to.property = xproto.AtomNone
		}
		done := xproto.SelectionNotifyEvent{Time: event.Time, Requestor: to.window, Selection: event.Selection, Target: event.Target, Property: to.property}
		xproto.SendEvent(h.c.X, false, to.window, xproto.EventMaskNoEvent, string(done.Bytes()))
	case xproto.PropertyNotifyEvent:
		to := destination{event.Window, event.Atom}
		if t := h.transfers[to]; t != nil && event.State == xproto.PropertyDelete {
			part := t.rest[:min(len(t.rest), partBytes)]
			if t.rest = t.rest[len(part):]; len(part) == 0 { // an empty part marks the end
				delete(h.transfers, to)
			}
			h.put(to, t.format, part)
		}
	case xproto.DestroyNotifyEvent:
		for to := range h.transfers {
			if to.window == event.Window {
				delete(h.transfers, to)
			}
		}
	}
}

// answer stores what a program has asked for, and reports whether the holder has that format.
func (h *Holder) answer(to destination, format xproto.Atom) bool {
	c := h.c
	targets, timestamp := c.Atom("TARGETS"), c.Atom("TIMESTAMP")
	utf8, mime, anyText := c.Atom("UTF8_STRING"), c.Atom("text/plain;charset=utf-8"), c.Atom("TEXT")
	switch format {
	case targets:
		c.SetNumbers(to.window, to.property, xproto.AtomAtom,
			uint32(targets), uint32(timestamp), uint32(utf8), uint32(mime), uint32(anyText), xproto.AtomString)
	case timestamp:
		c.SetNumbers(to.window, to.property, xproto.AtomInteger, uint32(h.since))
	case utf8, anyText:
		h.send(to, utf8, h.text)
	case mime:
		h.send(to, mime, h.text)
	case xproto.AtomString:
		h.send(to, xproto.AtomString, latin1(h.text))
	default:
		return false
	}
	return true
}

func (h *Holder) send(to destination, format xproto.Atom, text []byte) {
	delete(h.transfers, to)
	if len(text) <= partBytes {
		h.put(to, format, text)
	} else if h.c.Listen(to.window, xproto.EventMaskPropertyChange|xproto.EventMaskStructureNotify) == nil {
		h.transfers[to] = &transfer{format, text}
		h.c.SetNumbers(to.window, to.property, h.c.Atom("INCR"), uint32(len(text)))
	}
}

func (h *Holder) put(to destination, format xproto.Atom, text []byte) {
	xproto.ChangeProperty(h.c.X, xproto.PropModeReplace, to.window, to.property, format, 8, uint32(len(text)), text)
}

func latin1(text []byte) (encoded []byte) {
	for _, r := range string(text) {
		if r > unicode.MaxLatin1 {
			r = '?'
		}
		encoded = append(encoded, byte(r))
	}
	return encoded
}

//go:build linux

package xclient

import (
	"math"
	"slices"
	"unicode/utf8"

	"github.com/jezek/xgb"
	"github.com/jezek/xgb/xproto"
)

// Atom returns the atom for a name. If the connection is lost it returns 0, and the next request reports the loss.
func (c *Conn) Atom(name string) xproto.Atom {
	if c.atoms[name] == 0 {
		if reply, err := xproto.InternAtom(c.X, false, uint16(len(name)), name).Reply(); err == nil {
			c.atoms[name] = reply.Atom
		}
	}
	return c.atoms[name]
}

// Property returns a window's property, or nil if the window has gone or has no such property.
func (c *Conn) Property(w xproto.Window, name string) []byte {
	reply, err := xproto.GetProperty(c.X, false, w, c.Atom(name), xproto.GetPropertyTypeAny, 0, math.MaxUint32/4).Reply()
	if err != nil {
		return nil
	}
	return reply.Value
}

// Numbers is like Property, for a list of atoms, windows or other 32-bit values.
func (c *Conn) Numbers(w xproto.Window, name string) (numbers []uint32) {
	for value := c.Property(w, name); len(value) >= 4; value = value[4:] {
		numbers = append(numbers, xgb.Get32(value))
	}
	return numbers
}

// Lists reports whether a property that is a list of atoms includes the named one.
func (c *Conn) Lists(w xproto.Window, property, atom string) bool {
	return slices.Contains(c.Numbers(w, property), uint32(c.Atom(atom)))
}

// SetNumbers replaces a property with a list of 32-bit values.
func (c *Conn) SetNumbers(w xproto.Window, property, kind xproto.Atom, numbers ...uint32) {
	value := make([]byte, 4*len(numbers))
	for i, n := range numbers {
		xgb.Put32(value[4*i:], n)
	}
	xproto.ChangeProperty(c.X, xproto.PropModeReplace, w, property, kind, 32, uint32(len(numbers)), value)
}

// Text decodes a property's text. X's own encoding is Latin-1, but many programs store UTF-8 under its name.
func Text(value []byte) string {
	if utf8.Valid(value) {
		return string(value)
	}
	runes := make([]rune, len(value))
	for i, b := range value {
		runes[i] = rune(b)
	}
	return string(runes)
}

// Listen selects the events that the connection receives from a window.
func (c *Conn) Listen(w xproto.Window, mask uint32) error {
	return xproto.ChangeWindowAttributesChecked(c.X, w, xproto.CwEventMask, []uint32{mask}).Check()
}

// NewWindow creates a window that is never shown, and listens to its properties. Destroy it soon, because a desktop
// that has a window is not cleaned for the next lease.
func (c *Conn) NewWindow() (xproto.Window, error) {
	w, err := xproto.NewWindowId(c.X)
	if err == nil {
		xproto.CreateWindow(c.X, 0, w, c.Root, 0, 0, 1, 1, 0, xproto.WindowClassInputOutput, 0,
			xproto.CwEventMask, []uint32{xproto.EventMaskPropertyChange})
	}
	return w, err
}

// TellWM sends the window manager a request about a window.
func (c *Conn) TellWM(w xproto.Window, request string, data ...uint32) {
	const mask = xproto.EventMaskSubstructureRedirect | xproto.EventMaskSubstructureNotify
	xproto.SendEvent(c.X, false, c.Root, mask, c.message(w, request, data...))
}

func (c *Conn) message(w xproto.Window, kind string, data ...uint32) string {
	data = append(data, make([]uint32, 5-len(data))...)
	return string(xproto.ClientMessageEvent{Format: 32, Window: w, Type: c.Atom(kind), Data: xproto.ClientMessageDataUnionData32New(data)}.Bytes())
}

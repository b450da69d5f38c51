//go:build linux

package xclient

import (
	"errors"

	"github.com/jezek/xgb"
	"github.com/jezek/xgb/xproto"
)

// xgb's own package for DAMAGE is not used. Its Init writes to a table that every connection reads without a lock, which
// would crash a broker that films two desktops.

// The numbers of the DAMAGE extension's requests, and the report level that sends one event for any number of changes.
const (
	damageQueryVersion, damageCreate, damageSubtract = 0, 1, 3
	damageReportNonEmpty                             = 3
)

// The range in which a server numbers its extensions' events.
const firstExtensionEvent, lastExtensionEvent = 64, 127

// ExtensionEvent is an event of any extension, which has not been decoded.
type ExtensionEvent []byte

// Bytes implements [xgb.Event].
func (e ExtensionEvent) Bytes() []byte { return e }

func (ExtensionEvent) String() string { return "ExtensionEvent" }

func init() {
	for number := firstExtensionEvent; number <= lastExtensionEvent; number++ {
		xgb.NewEventFuncs[number] = func(event []byte) xgb.Event { return ExtensionEvent(event) }
	}
}

// WatchScreen asks for an ExtensionEvent when anything is drawn on the screen. No other comes until rearm is called. It
// returns errors.ErrUnsupported if the server lacks the DAMAGE extension.
func (c *Conn) WatchScreen() (rearm func(), err error) {
	const name = "DAMAGE"
	extension, err := xproto.QueryExtension(c.X, uint16(len(name)), name).Reply()
	if err != nil {
		return nil, err
	} else if !extension.Present {
		return nil, errors.ErrUnsupported
	}
	send := func(cookie *xgb.Cookie, number byte, fields ...uint32) *xgb.Cookie {
		request := make([]byte, 4+4*len(fields))
		request[0], request[1] = extension.MajorOpcode, number
		xgb.Put16(request[2:], uint16(len(request)/4))
		for i, field := range fields {
			xgb.Put32(request[4+4*i:], field)
		}
		c.X.NewRequest(request, cookie)
		return cookie
	}
	id, err := c.X.NewId()
	if err == nil {
		_, err = send(c.X.NewCookie(true, true), damageQueryVersion, 1, 1).Reply()
	}
	if err == nil {
		err = send(c.X.NewCookie(true, false), damageCreate, id, uint32(c.Root), damageReportNonEmpty).Check()
	}
	return func() { send(c.X.NewCookie(false, false), damageSubtract, id, 0, 0) }, err
}

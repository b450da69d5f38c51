//go:build linux

package keyboard

import (
	"errors"
	"fmt"
	"slices"

	"github.com/jezek/xgb"
	"github.com/jezek/xgb/xproto"

	"github.com/offstage-dev/offstage/internal/desktop/keysym"
	"github.com/offstage-dev/offstage/internal/desktop/xclient"
)

// The requests of the X Keyboard Extension that are used here, and some of their values. The xgb library does not cover
// this extension. XKBproto.h has the layout of each message.
const (
	useExtension   = 0
	getState       = 4
	latchLockState = 5
	getMap         = 8
	setMap         = 9

	coreKeyboard    = 0x100
	typesAndKeysyms = 0b11
)

// xkb is a connection that has enabled the extension.
type xkb struct {
	x      *xgb.Conn
	opcode byte
}

func openXKB(c *xclient.Conn) (xkb, error) {
	const name, version = "XKEYBOARD", 1
	extension, err := xproto.QueryExtension(c.X, uint16(len(name)), name).Reply()
	if err != nil {
		return xkb{}, err
	} else if !extension.Present {
		return xkb{}, errors.New("the desktop's X server lacks the XKEYBOARD extension; use a standard Xvfb")
	}
	x := xkb{c.X, extension.MajorOpcode}
	_, err = x.request(useExtension, true, version, []byte{0, 0}).Reply()
	return x, err
}

// request sends a request. Each begins with a 16-bit value, which is usually a keyboard.
func (x xkb) request(code byte, hasReply bool, first uint16, rest []byte) *xgb.Cookie {
	message := slices.Concat([]byte{x.opcode, code, 0, 0, 0, 0}, rest)
	xgb.Put16(message[2:], uint16(len(message)/4))
	xgb.Put16(message[4:], first)
	cookie := x.x.NewCookie(true, hasReply)
	x.x.NewRequest(message, cookie)
	return cookie
}

// suspendLocks turns off Caps Lock and the like and selects the first layout, without pressing a key that a program
// would see. It returns a function that undoes this.
func (x xkb) suspendLocks() (restore func(), err error) {
	state, err := x.request(getState, true, coreKeyboard, []byte{0, 0}).Reply()
	if err != nil {
		return nil, err
	}
	lock := func(modifiers, group byte) {
		const all, yes = 0xff, 1
		// The fields say which modifiers to lock or unlock and how, which group to lock, and that none stays latched.
		x.request(latchLockState, false, coreKeyboard, []byte{all, modifiers, yes, group, all, 0, 0, 0, 0, 0})
	}
	latched, locked, group := state[10], state[11], state[13]
	if latched == 0 && locked == 0 && group == 0 {
		return func() {}, nil
	}
	lock(0, 0)
	return func() { lock(locked, group) }, nil
}

// setKeysyms gives each of some keys one keysym, or none for 0, and writes the other keys back as they are.
//
// The core protocol would need a request for each key, because the unused keys are scattered. After each request, every
// program reloads the keymap, and the window manager registers all its shortcuts again.
func (x xkb) setKeysyms(changes map[xproto.Keycode]keysym.Sym) error {
	ask := make([]byte, 22)
	ask[0] = typesAndKeysyms
	reply, err := x.request(getMap, true, coreKeyboard, ask).Reply()
	if err != nil {
		return err
	}
	minKey, maxKey, typeCount, firstKey, keyCount := reply[10], reply[11], reply[15], reply[17], reply[20]
	// The types do not change, but the server checks keysyms only against the types in the same request.
	types, rest := typesToSet(reply[40:], typeCount)
	var keys []byte
	for i := range keyCount {
		// A key is its four types, a count of groups, a width and a count of keysyms, followed by those keysyms.
		size := 8 + 4*int(xgb.Get16(rest[6:]))
		key := rest[:size]
		if sym, changed := changes[xproto.Keycode(firstKey+i)]; changed && sym == 0 {
			key = make([]byte, 8)
		} else if changed {
			const oneLevel = 0 // the type on which Shift has no effect
			key = []byte{oneLevel, 0, 0, 0, 1, 1, 1, 0, 0, 0, 0, 0}
			xgb.Put32(key[8:], uint32(sym))
		}
		keys, rest = append(keys, key...), rest[size:]
	}
	head := make([]byte, 30)
	copy(head, []byte{typesAndKeysyms, 0, 0, 0, minKey, maxKey, 0, typeCount, firstKey, keyCount})
	xgb.Put16(head[10:], uint16((len(keys)-8*int(keyCount))/4))
	if err := x.request(setMap, false, coreKeyboard, slices.Concat(head, types, keys)).Check(); err != nil {
		return fmt.Errorf("the X server refused to assign characters to unused keys: %w", err)
	}
	return nil
}

// typesToSet converts key types from the form in which getMap returns them to the one that setMap takes.
func typesToSet(from []byte, count byte) (types, rest []byte) {
	for range count {
		entries, preserves := int(from[5]), from[6] != 0
		types, from = append(types, from[:8]...), from[8:]
		for range entries { // setMap takes only an entry's level and modifiers
			types, from = append(types, from[2:6]...), from[8:]
		}
		if preserves {
			types, from = append(types, from[:4*entries]...), from[4*entries:]
		}
	}
	return types, from
}

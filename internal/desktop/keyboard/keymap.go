//go:build linux

package keyboard

import (
	"slices"

	"github.com/jezek/xgb/xproto"

	"github.com/offstage-dev/offstage/internal/desktop/keysym"
	"github.com/offstage-dev/offstage/internal/desktop/xclient"
)

// record is the root window's property that lists the borrowed keys, as pairs of keycode and keysym. Without it, a
// later call could not tell them from the layout's own keys, and would find none unused.
const record = "_OFFSTAGE_BORROWED_KEYS"

type key struct {
	code    xproto.Keycode
	shifted bool
}

// keymap is the server's keyboard layout.
type keymap struct {
	c    *xclient.Conn
	keys map[keysym.Sym]key
	// spare lists the keys that the layout does not use, and borrowed gives the meanings that some of them have now.
	spare    []xproto.Keycode
	borrowed map[xproto.Keycode]keysym.Sym
	// inherited means that the borrowed keys were left by an earlier call.
	inherited bool
}

func readKeymap(c *xclient.Conn) (*keymap, error) {
	setup := xproto.Setup(c.X)
	count := int(setup.MaxKeycode-setup.MinKeycode) + 1
	reply, err := xproto.GetKeyboardMapping(c.X, setup.MinKeycode, byte(count)).Reply()
	if err != nil {
		return nil, err
	}
	recorded := map[[2]uint32]bool{}
	for pairs := c.Numbers(c.Root, record); len(pairs) >= 2; pairs = pairs[2:] {
		recorded[[2]uint32(pairs)] = true
	}
	m := &keymap{c: c, keys: map[keysym.Sym]key{}, borrowed: map[xproto.Keycode]keysym.Sym{}}
	width := int(reply.KeysymsPerKeycode)
	// Skip the first key. Some programs take it to mean no key at all, and it leaves xdotool one to borrow.
	for i := 1; i < count; i++ {
		code, syms := setup.MinKeycode+xproto.Keycode(i), reply.Keysyms[i*width:][:width]
		if slices.Max(syms) == 0 {
			m.spare = append(m.spare, code)
		} else if syms[0] != 0 && recorded[[2]uint32{uint32(code), uint32(syms[0])}] { // the record also has pairs that no longer hold
			m.spare, m.borrowed[code], m.inherited = append(m.spare, code), keysym.Sym(syms[0]), true
		}
		for level, sym := range syms[:min(2, width)] {
			if _, known := m.keys[keysym.Sym(sym)]; !known && sym != 0 {
				m.keys[keysym.Sym(sym)] = key{code, level == 1}
			}
		}
	}
	return m, nil
}

// codes returns the keys to press for a chord, all of whose keysyms are in the keymap.
func (m *keymap) codes(chord keysym.Chord) (codes []xproto.Keycode) {
	for _, sym := range chord {
		if m.keys[sym].shifted && !slices.Contains(chord, keysym.Shift) {
			codes = append(codes, m.keys[keysym.Shift].code)
		}
		codes = append(codes, m.keys[sym].code)
	}
	return codes
}

// plan returns as many of the first chords as the spare keys can serve at once, and the keysyms that they lack.
func (m *keymap) plan(chords []keysym.Chord) (batch []keysym.Chord, missing []keysym.Sym) {
	needSpare := map[keysym.Sym]bool{}
	for i, chord := range chords {
		before := len(missing)
		for _, sym := range chord {
			k, present := m.keys[sym]
			if !present && !needSpare[sym] {
				missing = append(missing, sym)
			}
			if !present || m.borrowed[k.code] == sym {
				needSpare[sym] = true
			}
		}
		if len(needSpare) > len(m.spare) {
			return chords[:i], missing[:before]
		}
	}
	return chords, missing
}

// borrow assigns the missing keysyms to spare keys that the batch does not need.
func (m *keymap) borrow(batch []keysym.Chord, missing []keysym.Sym) error {
	var empty, reusable []xproto.Keycode
	for _, code := range m.spare {
		if sym := m.borrowed[code]; sym == 0 {
			empty = append(empty, code)
		} else if !slices.ContainsFunc(batch, func(chord keysym.Chord) bool { return slices.Contains(chord, sym) }) {
			reusable = append(reusable, code)
		}
	}
	codes := slices.Concat(empty, reusable)
	changes := map[xproto.Keycode]keysym.Sym{}
	for i, sym := range missing {
		changes[codes[i]] = sym
	}
	return m.change(changes)
}

func (m *keymap) anyBorrowed() bool { return len(m.borrowed) > 0 }

// giveBack makes the borrowed keys unused again, for other programs that type.
func (m *keymap) giveBack() error {
	if !m.anyBorrowed() {
		return nil
	}
	changes := map[xproto.Keycode]keysym.Sym{}
	for code := range m.borrowed {
		changes[code] = 0
	}
	if err := m.change(changes); err != nil {
		return err
	}
	// The record still has the old meanings, which may be the letters of a password.
	xproto.DeleteProperty(m.c.X, m.c.Root, m.c.Atom(record))
	return nil
}

// change gives spare keys new keysyms, or none for 0, and updates the record.
func (m *keymap) change(changes map[xproto.Keycode]keysym.Sym) error {
	// Record the old meanings as well as the new, and do it first, so that being killed here loses no key.
	var pairs []uint32
	for _, meanings := range []map[xproto.Keycode]keysym.Sym{m.borrowed, changes} {
		for code, sym := range meanings {
			pairs = append(pairs, uint32(code), uint32(sym))
		}
	}
	m.c.SetNumbers(m.c.Root, m.c.Atom(record), xproto.AtomCardinal, pairs...)
	for code, sym := range changes {
		delete(m.keys, m.borrowed[code])
		delete(m.borrowed, code)
		if sym != 0 {
			m.keys[sym], m.borrowed[code] = key{code: code}, sym
		}
	}
	m.inherited = false
	x, err := openXKB(m.c)
	if err != nil {
		return err
	}
	xproto.GrabServer(m.c.X) // so that nobody changes the layout between our reading and writing it
	defer xproto.UngrabServer(m.c.X)
	return x.setKeysyms(changes)
}

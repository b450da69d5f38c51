//go:build linux

package seat

import (
	"fmt"
	"slices"
	"strings"

	"github.com/offstage-dev/offstage/internal/desktop/keysym"
)

// A key event carries only the number of a key, which each program looks up in the keyboard's keymap. Our keymap is
// the US layout, so shortcuts and games find their keys. Every other character is put in one of the three further
// layouts, or groups, that a keymap can have. Unused keys would not do, because Chromium ignores those that no real
// keyboard has.

// stroke says how to type a keysym.
type stroke struct {
	code  uint32 // as in linux/input-event-codes.h
	shift bool
	group uint32
}

// row is a run of keys with consecutive codes and names, and their characters in the US layout.
type row struct {
	code           uint32
	name           string
	number         int
	plain, shifted string
}

var rows = []row{
	{2, "AE", 1, "1234567890-=", "!@#$%^&*()_+"},
	{16, "AD", 1, "qwertyuiop[]", "QWERTYUIOP{}"},
	{30, "AC", 1, "asdfghjkl;'", `ASDFGHJKL:"`},
	{44, "AB", 1, "zxcvbnm,./", "ZXCVBNM<>?"},
}

// otherKeys lists the rest of the US layout.
var otherKeys = []struct {
	name  string
	code  uint32
	shift bool
}{
	{"`", 41, false}, {"~", 41, true}, {`\`, 43, false}, {"|", 43, true}, {"space", 57, false},
	{"escape", 1, false}, {"backspace", 14, false}, {"tab", 15, false}, {"enter", 28, false}, {"kpenter", 96, false},
	{"ctrl", 29, false}, {"shift", 42, false}, {"alt", 56, false}, {"super", 125, false}, {"menu", 127, false},
	{"capslock", 58, false}, {"numlock", 69, false}, {"scrolllock", 70, false}, {"print", 99, false}, {"pause", 119, false},
	{"home", 102, false}, {"end", 107, false}, {"pageup", 104, false}, {"pagedown", 109, false},
	{"up", 103, false}, {"left", 105, false}, {"right", 106, false}, {"down", 108, false},
	{"insert", 110, false}, {"delete", 111, false}, {"f11", 87, false}, {"f12", 88, false},
}

const (
	codeOfF1    = 59 // the keys up to F10 follow it
	extraGroups = 3
)

// keymap is the US layout, and the keysyms that have been added to it.
type keymap struct {
	us map[keysym.Sym]stroke
	// added[i] is at places[i].
	added  []keysym.Sym
	places []place
}

type place struct {
	stroke
	name string // the key's name in XKB
}

func newKeymap() *keymap {
	m := &keymap{us: map[keysym.Sym]stroke{}}
	named := func(name string, s stroke) {
		sym, _ := keysym.Named(name)
		m.us[sym] = s
	}
	for _, key := range otherKeys {
		named(key.name, stroke{code: key.code, shift: key.shift})
	}
	for i := range uint32(10) {
		named(fmt.Sprint("f", i+1), stroke{code: codeOfF1 + i})
	}
	// The digits come first, because with Ctrl a toolkit may take an added keysym for the key's character in the US layout.
	for _, r := range rows {
		for i := range len(r.plain) {
			code := r.code + uint32(i)
			m.us[keysym.Sym(r.plain[i])], m.us[keysym.Sym(r.shifted[i])] = stroke{code: code}, stroke{code: code, shift: true}
			for group := range uint32(extraGroups) {
				m.places = append(m.places, place{stroke{code: code, group: group + 1}, fmt.Sprintf("%s%02d", r.name, r.number+i)})
			}
		}
	}
	return m
}

func (m *keymap) find(sym keysym.Sym) (stroke, bool) {
	if i := slices.Index(m.added, sym); i >= 0 {
		return m.places[i].stroke, true
	}
	s, ok := m.us[sym]
	return s, ok
}

// include adds the keysyms that the keymap lacks, of which there must be no more than it has places, and reports
// whether there were any. Earlier additions stay until the places run out, because an X program looks a key up in
// the latest keymap, and may not have read the earlier keys yet.
func (m *keymap) include(syms []keysym.Sym) (changed bool) {
	for _, sym := range syms {
		if _, found := m.find(sym); found {
			continue
		} else if len(m.added) == len(m.places) {
			m.added = nil
			return m.include(syms)
		}
		m.added, changed = append(m.added, sym), true
	}
	return changed
}

// text returns the keymap in XKB's format.
func (m *keymap) text() string {
	var keys strings.Builder
	for i, sym := range m.added {
		at := m.places[i]
		fmt.Fprintf(&keys, "key <%s> { type[Group%d]=\"ONE_LEVEL\", symbols[Group%[2]d]=[%#x] };\n", at.name, at.group+1, uint32(sym))
	}
	return `xkb_keymap {
xkb_keycodes { include "evdev+aliases(qwerty)" };
xkb_types { include "complete" };
xkb_compat { include "complete" };
xkb_symbols { include "pc+us+inet(evdev)"
` + keys.String() + "};\n};\n\x00"
}

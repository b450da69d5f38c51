// Package keysym translates text and the names of keys to keysyms, which are X's codes for what a key means.
package keysym

import (
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"unicode"
	"unicode/utf8"
)

// Sym is a keysym.
type Sym uint32

// The keysyms that other code refers to.
const (
	Tab     Sym = 0xff09
	Return  Sym = 0xff0d
	Shift   Sym = 0xffe1
	Control Sym = 0xffe3
	Alt     Sym = 0xffe9
	Super   Sym = 0xffeb

	CapsLock Sym = 0xffe5
	NumLock  Sym = 0xff7f

	f1          Sym = 0xffbe
	unicodeBase Sym = 0x1000000
)

// Chord is a key with its modifiers, in the order in which they are pressed.
type Chord []Sym

// names is a list and not a map, because a map would be built at every start of the program.
var names = []struct {
	sym   Sym
	names string
}{
	{Control, "ctrl control"}, {Shift, "shift"}, {Alt, "alt option"}, {Super, "super meta win cmd"},
	{Return, "enter return"}, {Tab, "tab"}, {0xff1b, "escape esc"}, {' ', "space"},
	{0xff08, "backspace"}, {0xffff, "delete del"}, {0xff63, "insert"},
	{0xff51, "left arrowleft"}, {0xff52, "up arrowup"}, {0xff53, "right arrowright"}, {0xff54, "down arrowdown"},
	{0xff50, "home"}, {0xff57, "end"}, {0xff55, "pageup prior"}, {0xff56, "pagedown next"},
	{0xff67, "menu contextmenu"}, {0xff61, "print printscreen"}, {0xff13, "pause"},
	{CapsLock, "capslock"}, {NumLock, "numlock"}, {0xff14, "scrolllock"}, {0xff8d, "kpenter"},
	{'+', "plus"}, {'-', "minus"}, {'=', "equal"}, {',', "comma"}, {'.', "period"}, {'/', "slash"},
}

// OfText returns the keys that type a text. A line ending becomes Return, and a tab Tab.
func OfText(text string) ([]Sym, error) {
	if !utf8.ValidString(text) {
		return nil, errors.New("the text is not valid UTF-8; convert it first, as with iconv")
	}
	var syms []Sym
	for _, r := range strings.ReplaceAll(text, "\r\n", "\n") {
		switch {
		case r == '\n', r == '\r':
			syms = append(syms, Return)
		case r == '\t':
			syms = append(syms, Tab)
		case unicode.IsControl(r):
			return nil, fmt.Errorf("the text has the control character %U, which no key types; press a key such as escape or ctrl+c instead", r)
		default:
			syms = append(syms, ofRune(r))
		}
	}
	return syms, nil
}

func ofRune(r rune) Sym {
	if r <= unicode.MaxLatin1 {
		return Sym(r)
	}
	return unicodeBase + Sym(r)
}

// Astral returns the character that a key types, if that is beyond U+FFFF as most emoji are.
func (s Sym) Astral() (r rune, ok bool) {
	return rune(s - unicodeBase), s > unicodeBase+0xffff && s <= unicodeBase+unicode.MaxRune
}

// ParseChords reads keys such as "enter", "ctrl+s" and "ctrl++".
func ParseChords(list []string) (chords []Chord, err error) {
	chords = make([]Chord, len(list))
	for i, chord := range list {
		if chords[i], err = parseChord(chord); err != nil {
			return nil, err
		}
	}
	return chords, nil
}

func parseChord(chord string) (Chord, error) {
	parts := strings.Split(chord, "+")
	if chord == "+" || strings.HasSuffix(chord, "++") {
		parts = append(parts[:len(parts)-2], "+")
	}
	last := parts[len(parts)-1]
	keys, err := parseModifiers(parts[:len(parts)-1])
	if err != nil {
		return nil, err
	}
	if len(keys) > 0 {
		last = strings.ToLower(last) // menus write Ctrl+S, and do not mean Shift
	}
	key, ok := Named(last)
	if !ok {
		return nil, fmt.Errorf("%.40q is not a key; give one character, or a name such as enter, tab, escape, space, "+
			"backspace, delete, left, home, pagedown or f5", last)
	}
	return append(keys, key), nil
}

// ParseModifiers reads a list such as "ctrl+shift", which may be empty.
func ParseModifiers(list string) (Chord, error) {
	if list == "" {
		return nil, nil
	}
	return parseModifiers(strings.Split(list, "+"))
}

func parseModifiers(list []string) (keys Chord, err error) {
	for _, name := range list {
		key, _ := Named(name)
		if !slices.Contains([]Sym{Control, Shift, Alt, Super}, key) {
			return nil, fmt.Errorf("%.40q is not a modifier; use ctrl, shift, alt or super", name)
		}
		keys = append(keys, key)
	}
	return keys, nil
}

// Named returns the key that has a name or types a character. It knows the names in a browser's key events too.
func Named(name string) (Sym, bool) {
	if runes := []rune(name); len(runes) == 1 {
		return ofRune(runes[0]), utf8.ValidString(name) && !unicode.IsControl(runes[0])
	}
	name = strings.ToLower(strings.ReplaceAll(name, "_", ""))
	if digits, ok := strings.CutPrefix(name, "f"); ok {
		n, err := strconv.Atoi(digits)
		return f1 + Sym(n-1), err == nil && n >= 1 && n <= 24
	}
	for _, key := range names {
		if slices.Contains(strings.Fields(key.names), name) {
			return key.sym, true
		}
	}
	return 0, false
}

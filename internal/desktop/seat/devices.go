//go:build linux

package seat

import (
	"context"
	"image"
	"slices"

	"golang.org/x/sys/unix"

	"github.com/offstage-dev/offstage/internal/desktop/keysym"
	"github.com/offstage-dev/offstage/internal/desktop/wayland"
)

// The requests of virtual-keyboard-unstable-v1 and wlr-virtual-pointer-unstable-v1.
const (
	managerCreate                                  = 0
	keyboardKeymap, keyboardKey, keyboardModifiers = 0, 1, 2
	pointerMotionAbsolute, pointerButton           = 1, 2
	pointerFrame, pointerAxisDiscrete              = 4, 7

	formatXKB = 1
	// notchDistance is how far libinput says that one notch of a wheel turns, in the protocol's 256ths.
	notchDistance = 15 * 256
)

// modifierBit and lockBit return a key's bit in XKB's mask of modifiers, or 0.
func modifierBit(sym keysym.Sym) uint32 {
	switch sym {
	case keysym.Shift:
		return 1 << 0
	case keysym.Control:
		return 1 << 2
	case keysym.Alt:
		return 1 << 3
	case keysym.Super:
		return 1 << 6
	}
	return 0
}

func lockBit(sym keysym.Sym) uint32 {
	switch sym {
	case keysym.CapsLock:
		return 1 << 1
	case keysym.NumLock:
		return 1 << 4
	}
	return 0
}

// devices is a virtual keyboard and pointer. Their requests are buffered until the connection's next Sync.
type devices struct {
	*wayland.Conn
	keyboard, pointer wayland.Object
	keymap            *keymap

	held   keysym.Chord // the modifiers that are down
	locked uint32
	// announced is the state of the modifiers that the compositor was last given.
	announced [3]uint32
}

func plugIn(display string) (*devices, error) {
	c, err := wayland.Dial(context.Background(), display)
	if err != nil {
		return nil, err
	}
	d := &devices{Conn: c, keymap: newKeymap()}
	seat, keyboards, pointers := c.Bind("wl_seat", 1), c.Bind("zwp_virtual_keyboard_manager_v1", 1), c.Bind("zwlr_virtual_pointer_manager_v1", 1)
	d.pointer, d.keyboard = c.New(nil), c.New(nil)
	c.Send(pointers, managerCreate, seat, d.pointer)
	c.Send(keyboards, managerCreate, seat, d.keyboard)
	// The pointer is drawn in screenshots, so it starts in the far corner.
	d.move(image.Pt(1, 1), image.Pt(1, 1))
	if err := d.sendKeymap(); err != nil {
		c.Close()
		return nil, err
	}
	return d, nil
}

// now returns the time of an event, on the clock that real devices use.
func now() uint32 {
	var t unix.Timespec
	_ = unix.ClockGettime(unix.CLOCK_MONOTONIC, &t)
	return uint32(t.Nano() / 1e6)
}

func (d *devices) sendKeymap() error {
	text := d.keymap.text()
	file, err := wayland.MemoryFile(text)
	if err != nil {
		return err
	}
	defer file.Close()
	d.Send(d.keyboard, keyboardKeymap, formatXKB, file, len(text))
	d.announced = [3]uint32{} // a new keymap resets them
	return d.Sync()
}

func pressed(down bool) int {
	if down {
		return 1
	}
	return 0
}

func (d *devices) key(code uint32, down bool) {
	d.Send(d.keyboard, keyboardKey, now(), code, pressed(down))
}

// announce tells the compositor the state of the modifiers, which it does not work out for a virtual keyboard.
func (d *devices) announce(locked, group uint32) {
	var mask uint32
	for _, sym := range d.held {
		mask |= modifierBit(sym)
	}
	if state := [3]uint32{mask, locked, group}; state != d.announced {
		d.announced = state
		d.Send(d.keyboard, keyboardModifiers, mask, 0, locked, group)
	}
}

// hold presses these modifiers, and releases the others.
func (d *devices) hold(modifiers keysym.Chord, locked uint32) {
	for _, sym := range slices.Backward(slices.Clone(d.held)) {
		if !slices.Contains(modifiers, sym) {
			d.key(d.keymap.us[sym].code, false)
			d.held = slices.DeleteFunc(d.held, func(other keysym.Sym) bool { return other == sym })
			d.announce(locked, 0)
		}
	}
	for _, sym := range modifiers {
		if modifierBit(sym) != 0 && !slices.Contains(d.held, sym) {
			d.key(d.keymap.us[sym].code, true)
			d.held = append(d.held, sym)
			d.announce(locked, 0)
		}
	}
}

// strike presses and releases a chord whose keysyms are in the keymap, on top of the modifiers that are held.
func (d *devices) strike(chord keysym.Chord, useLocks bool) {
	before, last := slices.Clone(d.held), chord[len(chord)-1]
	s, _ := d.keymap.find(last)
	modifiers, locked := slices.Concat(before, chord), d.locked
	if s.shift {
		modifiers = append(modifiers, keysym.Shift)
	}
	if !useLocks {
		locked = 0
	}
	if d.hold(modifiers, locked); modifierBit(last) == 0 {
		d.announce(locked, s.group)
		d.key(s.code, true)
		d.key(s.code, false)
		d.locked ^= lockBit(last)
	}
	d.hold(before, locked)
}

// move moves the pointer to a point of a screen whose size is given in the same units.
func (d *devices) move(to, screen image.Point) {
	d.Send(d.pointer, pointerMotionAbsolute, now(), to.X, to.Y, screen.X, screen.Y)
	d.Send(d.pointer, pointerFrame)
}

// button presses or releases a button, as X numbers them. Pressing one of the wheel's four turns it by a notch.
func (d *devices) button(number byte, down bool, at uint32) {
	const wheelUp, wheelRight = 4, 7
	codes := map[byte]int{1: 0x110, 2: 0x112, 3: 0x111, 8: 0x113, 9: 0x114} // BTN_LEFT and the rest
	if code, ok := codes[number]; ok {
		d.Send(d.pointer, pointerButton, at, code, pressed(down))
	} else if number >= wheelUp && number <= wheelRight && down {
		axis, steps := int(number-wheelUp)/2, int(number%2)*2-1
		d.Send(d.pointer, pointerAxisDiscrete, at, axis, steps*notchDistance, steps)
	} else {
		return
	}
	d.Send(d.pointer, pointerFrame)
}

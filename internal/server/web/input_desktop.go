package web

import (
	"context"
	"image"
	"math"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/offstage-dev/offstage/internal/desktop/drive"
	"github.com/offstage-dev/offstage/internal/desktop/keysym"
)

const (
	// notchPixels is how far a browser scrolls for one notch of a wheel.
	notchPixels = 120
	// firstNotch is the distance that counts as a notch when it comes in small steps, as from a touchpad.
	firstNotch = 50
)

var (
	desktopButtons = map[string]drive.Button{"left": 1, "middle": 2, "right": 3, "back": 8, "forward": 9}
	// localKeys are never pressed on a desktop. Their effect is in the text and modifiers of the other events.
	localKeys = []string{"Shift", "Control", "Alt", "Meta", "AltGraph", "CapsLock", "NumLock", "ScrollLock"}
)

// desktopInput sends input to a desktop. It types characters and not keys, so the layouts and locks of the two
// machines need not agree. A key is released as soon as it is pressed, so a slow connection cannot make it repeat.
// Only modifiers and buttons are held.
type desktopInput struct {
	open     func(context.Context) (drive.Controls, error)
	controls drive.Controls // nil until there is input
	held     int            // the modifiers that are down
	// scrollX and scrollY are the distances that have not made a notch yet.
	scrollX, scrollY float64
}

func (d *desktopInput) deliver(ctx context.Context, e inputEvent) (err error) {
	if d.controls == nil {
		if d.controls, err = d.open(ctx); err != nil {
			return err
		}
	}
	switch {
	case e.Type == typedText, e.Type == pastedText, e.Type == keyDown && e.Text != "":
		// Pasted text is typed too. That works in a terminal, and leaves no password on the desktop's clipboard.
		return d.typeText(ctx, e.Text)
	case e.Type == keyUp, slices.Contains(localKeys, e.Key):
		return d.hold(d.held & e.Modifiers)
	case e.Type == keyDown:
		return d.press(ctx, e)
	}
	return d.point(ctx, e)
}

func (d *desktopInput) release(context.Context) {
	if d.controls != nil {
		d.controls.Close()
	}
	*d = desktopInput{open: d.open}
}

func (d *desktopInput) hold(modifiers int) error {
	var chord keysym.Chord
	for i, sym := range []keysym.Sym{keysym.Alt, keysym.Control, keysym.Super, keysym.Shift} {
		if modifiers&(1<<i) != 0 {
			chord = append(chord, sym)
		}
	}
	d.held = modifiers
	return d.controls.Hold(chord)
}

func (d *desktopInput) typeText(ctx context.Context, text string) error {
	keys, err := keysym.OfText(text)
	if err == nil {
		err = d.hold(0)
	}
	if err != nil {
		return err
	}
	return d.controls.Type(ctx, keys)
}

// press presses a shortcut, or a key that has no character.
func (d *desktopInput) press(ctx context.Context, e inputEvent) error {
	if utf8.RuneCountInString(e.Key) == 1 && e.Key != " " {
		// The character says whether it needs Shift on the desktop's layout. Caps Lock must not count as Shift.
		if e.Key = strings.ToLower(e.Key); e.Modifiers&shiftKey != 0 {
			e.Key = strings.ToUpper(e.Key)
		}
		e.Modifiers &^= shiftKey
	}
	key, known := keysym.Named(e.Key)
	if !known {
		return nil // such as a volume key
	}
	if err := d.hold(e.Modifiers); err != nil {
		return err
	}
	return d.controls.Press(ctx, key)
}

func (d *desktopInput) point(ctx context.Context, e inputEvent) error {
	if e.Type == mouseMoved && e.Buttons == 0 {
		e.Modifiers &= d.held // a modifier that is pressed and released alone opens a menu in some programs
	}
	if err := d.hold(e.Modifiers); err != nil {
		return err
	}
	d.controls.Move(image.Pt(int(e.X), int(e.Y)))
	if button, known := desktopButtons[e.Button]; known && (e.Type == mousePressed || e.Type == mouseReleased) {
		return d.controls.Button(ctx, button, e.Type == mousePressed)
	} else if e.Type != mouseWheel {
		return nil
	}
	const up, left = 4, 6
	if err := d.scroll(ctx, &d.scrollY, e.DeltaY, up); err != nil {
		return err
	}
	return d.scroll(ctx, &d.scrollX, e.DeltaX, left)
}

// scroll adds to a distance, and turns the wheel once that is far enough. The button after back scrolls forward.
func (d *desktopInput) scroll(ctx context.Context, distance *float64, delta float64, back drive.Button) error {
	if *distance += delta; math.Abs(*distance) < firstNotch {
		return nil
	}
	button, notches := back, min(max(1, math.Round(math.Abs(*distance)/notchPixels)), drive.MaxNotches)
	if *distance > 0 {
		button++
	}
	*distance = 0
	return d.controls.Scroll(ctx, button, int(notches))
}

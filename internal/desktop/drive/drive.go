// Package drive operates a lease's desktop: its pointer, keyboard, windows and clipboard.
package drive

import (
	"context"
	"fmt"
	"image"
	"slices"

	"github.com/offstage-dev/offstage/internal/desktop/keysym"
	"github.com/offstage-dev/offstage/protocol"
)

// Desktop is a lease's desktop. It is safe for concurrent use, also by several processes: each call that sends input
// has the pointer and keyboard to itself, and then gives the program with the focus time to read that input.
type Desktop interface {
	// Size returns the screen's width and height.
	Size(ctx context.Context) (image.Point, error)
	// Checksum returns a number that changes when the screen does. It takes far less time than a screenshot.
	Checksum(ctx context.Context) (uint32, error)

	Move(ctx context.Context, to image.Point) error
	Click(ctx context.Context, at image.Point, count int, with Grip) error
	Drag(ctx context.Context, from, to image.Point, with Grip) error
	// Scroll turns the wheel by a number of notches, with the pointer at a point. The Grip's button is a direction.
	Scroll(ctx context.Context, at image.Point, notches int, with Grip) error
	Press(ctx context.Context, chords []keysym.Chord) error
	Type(ctx context.Context, keys []keysym.Sym) error

	// Windows lists the main windows and dialogs, the topmost first.
	Windows(ctx context.Context) ([]Window, error)
	// Focus raises a window, and makes it receive keys.
	Focus(ctx context.Context, w Window) error

	// Clipboard returns the clipboard's text, which is "" if the clipboard is empty.
	Clipboard(ctx context.Context) (string, error)
	// SetClipboard puts text on the clipboard, or empties it if text is "". This process holds the text, until
	// something else is copied or the lease ends. The channel is closed then.
	SetClipboard(ctx context.Context, text string) (released <-chan struct{}, err error)
}

// Use is what a caller wants of a desktop. Where that is not supported, the reason depends on it.
type Use int

// The uses.
const (
	Input Use = iota
	Windows
	Clipboard
)

// Of returns a lease's desktop. The error is protocol.Unsupported if there is none that can be operated.
func Of(grant protocol.Grant, use Use) (Desktop, error) {
	if err := Supported(use); err != nil {
		return nil, err
	}
	if grant.Desktop == "" {
		return nil, protocol.Errorf(protocol.Unsupported, "lease %d has no desktop; take a lease with --desktop, "+
			"or drive its browser with a tool such as Playwright", grant.Lease)
	}
	return open(grant.Env), nil
}

// Button is a button of the pointer, or a direction of its wheel, as X numbers them.
type Button byte

// Grip is a button, and the modifiers that are held while it is used.
type Grip struct {
	Button    Button
	Modifiers keysym.Chord
}

// The largest counts that Click and Scroll accept.
const (
	MaxClicks  = 3
	MaxNotches = 1000
)

// ParseGrip reads a button, which is left, middle or right, and modifiers such as "ctrl+shift".
func ParseGrip(button, modifiers string) (Grip, error) {
	i := slices.Index([]string{"left", "middle", "right"}, button)
	if i < 0 {
		return Grip{}, fmt.Errorf("%.40q is not a button; use left, middle or right", button)
	}
	held, err := keysym.ParseModifiers(modifiers)
	return Grip{Button(1 + i), held}, err
}

// ParseWheel is like ParseGrip, for a direction: up, down, left or right.
func ParseWheel(direction, modifiers string) (Grip, error) {
	i := slices.Index([]string{"up", "down", "left", "right"}, direction)
	if i < 0 {
		return Grip{}, fmt.Errorf("%.40q is not a direction; use up, down, left or right", direction)
	}
	held, err := keysym.ParseModifiers(modifiers)
	return Grip{Button(4 + i), held}, err
}

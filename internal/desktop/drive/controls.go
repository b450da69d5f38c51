package drive

import (
	"context"
	"image"

	"github.com/offstage-dev/offstage/internal/desktop/keysym"
)

// Controls is a desktop's pointer and keyboard in the hands of a person. Unlike Desktop, it keeps modifiers and buttons
// down between calls, and waits for a program only where input would otherwise be misread. Input arrives in the order
// of the calls, whatever the desktop's layout and locks. Use it from one goroutine.
type Controls interface {
	// Hold presses these modifiers, and releases those of the previous call that are not among them.
	Hold(modifiers keysym.Chord) error
	// Press presses and releases a key, with the modifiers that are held.
	Press(ctx context.Context, key keysym.Sym) error
	Type(ctx context.Context, keys []keysym.Sym) error

	// Move moves the pointer to a point, or as near to it as the screen allows.
	Move(to image.Point)
	Button(ctx context.Context, button Button, down bool) error
	Scroll(ctx context.Context, direction Button, notches int) error

	// Close releases the modifiers and buttons that are down.
	Close()
}

package picture

import (
	"bytes"
	"context"
	"image"
	"image/png"
	"time"
)

// A Frame is one picture of a film.
type Frame struct {
	// Occupied means that the picture has a window or a page in it.
	Occupied bool
	// PNG returns the picture. It may do the encoding, so that a frame which nobody asks for costs little. It is nil if
	// there is no screen at all.
	PNG func() ([]byte, error)
}

// Encoded returns a Frame of a picture that is a PNG already.
func Encoded(file []byte, occupied bool) Frame {
	return Frame{Occupied: occupied, PNG: func() ([]byte, error) { return file, nil }}
}

// A Film is what a camera is given. A camera is a function that shows the film a first frame, and another whenever the
// screen has changed, until its context ends or it fails.
type Film struct {
	// Interval is the time between two frames that is short enough for the film's readers.
	Interval time.Duration
	// Show takes a frame. It does not block, and must be called from the camera's own goroutine.
	Show func(Frame)
	// Refresh delivers a function when the screen may be about to be emptied. The camera shows what is on the screen now,
	// unless that is what it showed last, and then calls the function.
	Refresh <-chan func()
}

// The bounds of the time between two screenshots in Poll.
const stillInterval, maxInterval = 500 * time.Millisecond, 3 * time.Second

// Poll is the camera for a screen that can only be asked for screenshots. The take function returns a PNG, or nil if it
// knows that the screen is empty.
func Poll(ctx context.Context, film Film, take func(context.Context) ([]byte, error)) error {
	var last []byte
	refreshed := func() {}
	for first := true; ; first = false {
		began := time.Now()
		file, err := take(ctx)
		if err != nil {
			refreshed()
			return err
		}
		// The pause grows with the cost of a screenshot, so that a still screen takes a small share of a processor.
		took := time.Since(began)
		pause := max(film.Interval, 3*took)
		switch {
		case !first && bytes.Equal(file, last) && file != nil:
			pause = max(stillInterval, 15*took)
		case file != nil:
			film.Show(Encoded(file, !Blank(file)))
		case first || last != nil:
			film.Show(Frame{})
		}
		refreshed()
		last, refreshed = file, func() {}
		select {
		case <-ctx.Done():
			return ctx.Err()
		case refreshed = <-film.Refresh:
		case <-time.After(min(pause, maxInterval)):
		}
	}
}

// Blank reports whether a PNG is all white or all black, as an empty tab or desktop is. A dark theme's grey counts as black.
func Blank(file []byte) bool {
	m, err := png.Decode(bytes.NewReader(file))
	if err != nil {
		return false
	}
	var pixels []byte
	switch m := m.(type) {
	case *image.RGBA:
		pixels = m.Pix
	case *image.NRGBA:
		pixels = m.Pix
	default:
		return false
	}
	const darkest, lightest = 0x20, 0xf8
	r, g, b := pixels[0], pixels[1], pixels[2]
	return (max(r, g, b) <= darkest || min(r, g, b) >= lightest) && bytes.Equal(pixels[4:], pixels[:len(pixels)-4])
}

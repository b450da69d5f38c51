// Package vnc shows a screen to one viewer, over the part of the VNC protocol (RFC 6143) that the live page needs. It
// takes no input and asks for no password, so the connection must already be trusted.
package vnc

import (
	"bufio"
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"image"
	"io"
	"slices"

	"github.com/offstage-dev/offstage/internal/desktop/picture"
)

// Screen is what a viewer is shown.
type Screen interface {
	// Copy puts the screen in an image, which it resizes if need be.
	Copy(*image.RGBA) error
	// CopyChanged is like Copy, but first waits until the screen may have changed.
	CopyChanged(*image.RGBA) error
}

const (
	version = "RFB 003.008\n"
	// The viewer's messages.
	setPixelFormat, setEncodings, requestUpdate, keyEvent, pointerEvent, cutText = 0, 2, 3, 4, 5, 6
	// The encodings of a rectangle. The second one only says that the screen has a new size.
	tightPNG, desktopSize int32 = -260, -223
	// A changed area is sent in tiles, so that each PNG is within the 4 MB that the encoding allows.
	tileWidth, tileHeight = 4096, 128
)

var order = binary.BigEndian

// Serve shows the screen until the connection or the screen fails. It calls hungUp when the viewer has gone, which must
// make a CopyChanged in progress return. The caller must close the connection afterwards.
func Serve(conn io.ReadWriter, screen Screen, hungUp func()) error {
	shown, next := new(image.RGBA), new(image.RGBA)
	if err := screen.Copy(next); err != nil {
		return err
	}
	in := bufio.NewReader(conn)
	size := next.Rect.Max
	if err := greet(conn, in, size); err != nil {
		return err
	}
	wanted, failure := make(chan struct{}, 1), make(chan error, 1)
	go func() {
		defer hungUp()
		defer close(wanted)
		failure <- readRequests(in, wanted)
	}()
	for range wanted {
		tiles := changes(shown, next)
		for ; len(tiles) == 0; tiles = changes(shown, next) {
			if err := screen.CopyChanged(next); err != nil {
				return err
			}
		}
		message, err := update(next, tiles, next.Rect.Max != size)
		if err == nil {
			_, err = conn.Write(message)
		}
		if err != nil {
			return err
		}
		size, shown.Rect, shown.Stride, shown.Pix = next.Rect.Max, next.Rect, next.Stride, append(shown.Pix[:0], next.Pix...)
	}
	return <-failure
}

// greet agrees on the version and on no security, and describes the screen.
func greet(out io.Writer, in *bufio.Reader, size image.Point) error {
	// The pixel format has 32 bits with 24 of colour. It makes no difference to a PNG.
	description := append(appendShorts(nil, size.X, size.Y), 32, 24, 0, 1, 0, 255, 0, 255, 0, 255, 0, 8, 16, 0, 0, 0)
	for _, step := range []struct {
		say    []byte
		answer int
	}{
		{[]byte(version), len(version)},
		{[]byte{1, 1}, 1},                       // one kind of security, which is none
		{[]byte{0, 0, 0, 0}, 1},                 // success
		{order.AppendUint32(description, 0), 0}, // the screen has no name
	} {
		if _, err := out.Write(step.say); err != nil {
			return err
		}
		if _, err := in.Discard(step.answer); err != nil {
			return err
		}
	}
	return nil
}

func appendShorts(to []byte, numbers ...int) []byte {
	for _, n := range numbers {
		to = order.AppendUint16(to, uint16(n))
	}
	return to
}

// readRequests signals each request for an update, and discards input.
func readRequests(in *bufio.Reader, wanted chan<- struct{}) error {
	lengths := map[byte]int{setPixelFormat: 19, setEncodings: 3, requestUpdate: 9, keyEvent: 7, pointerEvent: 5, cutText: 7}
	for {
		kind, err := in.ReadByte()
		if err != nil {
			return err
		} else if lengths[kind] == 0 {
			return fmt.Errorf("the viewer sent a message of the unknown type %d", kind)
		}
		body := make([]byte, lengths[kind])
		if _, err := io.ReadFull(in, body); err != nil {
			return err
		}
		switch kind {
		case setEncodings:
			encodings := make([]int32, order.Uint16(body[1:]))
			if err = binary.Read(in, order, encodings); err == nil && !slices.Contains(encodings, tightPNG) {
				err = errors.New("the viewer cannot show PNG images")
			}
		case cutText:
			_, err = io.CopyN(io.Discard, in, int64(order.Uint32(body[3:])))
		case requestUpdate:
			select {
			case wanted <- struct{}{}:
			default:
			}
		}
		if err != nil {
			return err
		}
	}
}

// changes returns, for each tile, the rectangle around the pixels that differ.
func changes(before, after *image.RGBA) (changed []image.Rectangle) {
	for top := 0; top < after.Rect.Dy(); top += tileHeight {
		for left := 0; left < after.Rect.Dx(); left += tileWidth {
			tile := image.Rect(left, top, left+tileWidth, top+tileHeight).Intersect(after.Rect)
			if before.Rect == after.Rect {
				tile = difference(before, after, tile)
			}
			if !tile.Empty() {
				changed = append(changed, tile)
			}
		}
	}
	return changed
}

func difference(before, after *image.RGBA, within image.Rectangle) (around image.Rectangle) {
	for y := within.Min.Y; y < within.Max.Y; y++ {
		from, to := after.PixOffset(within.Min.X, y), after.PixOffset(within.Max.X, y)
		was, is := before.Pix[from:to], after.Pix[from:to]
		if bytes.Equal(was, is) {
			continue
		}
		first, last := 0, len(is)-1
		for was[first] == is[first] {
			first++
		}
		for was[last] == is[last] {
			last--
		}
		around = around.Union(image.Rect(within.Min.X+first/4, y, within.Min.X+last/4+1, y+1))
	}
	return around
}

// update returns the message that draws the tiles of m.
func update(m *image.RGBA, tiles []image.Rectangle, resized bool) ([]byte, error) {
	var body []byte
	count := 0
	begin := func(r image.Rectangle, encoding int32) {
		body = order.AppendUint32(appendShorts(body, r.Min.X, r.Min.Y, r.Dx(), r.Dy()), uint32(encoding))
		count++
	}
	if resized {
		begin(m.Rect, desktopSize)
	}
	for _, tile := range tiles {
		file, err := picture.PNG(m.SubImage(tile).(*image.RGBA), 0)
		if err != nil {
			return nil, err
		}
		const isPNG = 0xa0
		begin(tile, tightPNG)
		body = append(appendLength(append(body, isPNG), len(file)), file...)
	}
	return append(appendShorts([]byte{0, 0}, count), body...), nil
}

// appendLength appends a length in Tight's form: up to two bytes of 7 bits that say whether more follow, then one of 8.
func appendLength(to []byte, n int) []byte {
	for i := 0; i < 2 && n > 0x7f; i++ {
		to, n = append(to, byte(n)|0x80), n>>7
	}
	return append(to, byte(n))
}

//go:build linux

package x11

import (
	"context"
	"encoding/binary"
	"image"
	"image/color"
	"math"
	"math/bits"
	"runtime/debug"
	"time"

	"github.com/jezek/xgb/xproto"

	"github.com/offstage-dev/offstage/internal/desktop/picture"
)

const (
	// pictureTimeout limits the wait for a server that a client has grabbed.
	pictureTimeout = 15 * time.Second
	// bandBytes is about how much of the screen one request fetches.
	bandBytes = 1 << 20
)

// Picture returns a screenshot as a PNG. Unless width is 0, the image is scaled down towards that width.
func (d *Desktop) Picture(width int, file *[]byte) error {
	defer debug.FreeOSMemory() // the image takes more memory than everything else in the shim
	ctx, cancel := context.WithTimeout(context.Background(), pictureTimeout)
	defer cancel()
	return d.withView(ctx, func(v *view) error {
		screen, err := v.copyScreen()
		if err == nil {
			*file, err = picture.PNG(screen.image(), width)
		}
		return err
	})
}

// screenCopy holds a screen's pixels in the server's own format.
type screenCopy struct {
	size     image.Point
	bandRows int
	bands    [][]byte
	paint    func(to, from []byte)
}

func (v *view) copyScreen() (*screenCopy, error) {
	size, err := xproto.GetGeometry(v.x, xproto.Drawable(v.root)).Reply()
	if err != nil {
		return nil, err
	}
	s := &screenCopy{size: image.Pt(int(size.Width), int(size.Height)), bandRows: max(1, bandBytes/(4*int(size.Width)))}
	if s.paint, err = v.painter(size.Depth); err != nil {
		return nil, err
	}
	for top := 0; top < s.size.Y; top += s.bandRows {
		rows := min(s.bandRows, s.size.Y-top)
		got, err := xproto.GetImage(v.x, xproto.ImageFormatZPixmap, xproto.Drawable(v.root), 0, int16(top), size.Width, uint16(rows), math.MaxUint32).Reply()
		if err != nil {
			return nil, err
		}
		s.bands = append(s.bands, got.Data)
	}
	return s, nil
}

func (s *screenCopy) image() *image.RGBA {
	m := image.NewRGBA(image.Rectangle{Max: s.size})
	for i, band := range s.bands {
		top := i * s.bandRows
		rows := min(s.bandRows, s.size.Y-top)
		for y := range rows {
			s.paint(m.Pix[(top+y)*m.Stride:][:m.Stride], band[y*len(band)/rows:])
		}
	}
	return m
}

// painter returns a function that converts a row of the server's pixels to RGBA. The server's pixels are in this
// machine's byte order.
func (v *view) painter(depth byte) (func(to, from []byte), error) {
	screen := xproto.Setup(v.x).Roots[0]
	if depth == 8 {
		palette, err := v.palette(screen.DefaultColormap)
		return func(to, from []byte) {
			for x := range len(to) / 4 {
				c := palette[from[x]]
				to[4*x], to[4*x+1], to[4*x+2], to[4*x+3] = c.R, c.G, c.B, c.A
			}
		}, err
	}
	var red, green, blue channel
	for _, allowed := range screen.AllowedDepths {
		for _, visual := range allowed.Visuals {
			if visual.VisualId == screen.RootVisual {
				red, green, blue = channelOf(visual.RedMask), channelOf(visual.GreenMask), channelOf(visual.BlueMask)
			}
		}
	}
	return func(to, from []byte) {
		for x := range len(to) / 4 {
			var pixel uint32
			if depth <= 16 {
				pixel = uint32(binary.NativeEndian.Uint16(from[2*x:]))
			} else {
				pixel = binary.NativeEndian.Uint32(from[4*x:])
			}
			to[4*x], to[4*x+1], to[4*x+2], to[4*x+3] = red.of(pixel), green.of(pixel), blue.of(pixel), math.MaxUint8
		}
	}, nil
}

func (v *view) palette(colormap xproto.Colormap) (palette [256]color.RGBA, err error) {
	pixels := make([]uint32, len(palette))
	for i := range pixels {
		pixels[i] = uint32(i)
	}
	reply, err := xproto.QueryColors(v.x, colormap, pixels).Reply()
	if err != nil {
		return palette, err
	}
	for i, c := range reply.Colors {
		palette[i] = color.RGBA{R: byte(c.Red >> 8), G: byte(c.Green >> 8), B: byte(c.Blue >> 8), A: math.MaxUint8}
	}
	return palette, nil
}

// channel describes which bits of a pixel hold one colour component, and how to scale them to a byte.
type channel struct {
	mask   uint32
	shift  int
	levels []byte
}

func channelOf(mask uint32) channel {
	c := channel{mask: mask, shift: bits.TrailingZeros32(mask)}
	most := int(mask >> c.shift)
	for level := range most + 1 {
		c.levels = append(c.levels, byte(level*math.MaxUint8/most))
	}
	return c
}

func (c *channel) of(pixel uint32) byte { return c.levels[pixel&c.mask>>c.shift] }

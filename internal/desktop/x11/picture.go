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
	// picturePatience bounds the wait for a server that a tenant has grabbed.
	picturePatience = 15 * time.Second
	// bandBytes is about how much of the screen one request fetches.
	bandBytes = 1 << 20
)

// Picture gives the screen as a PNG, shrunk towards width unless that is 0.
func (d *Desktop) Picture(width int, file *[]byte) error {
	defer debug.FreeOSMemory() // a screenful is more than all else that a shim holds
	ctx, cancel := context.WithTimeout(context.Background(), picturePatience)
	defer cancel()
	return d.look(ctx, func(v *view) error {
		screen, err := v.pixels()
		if err == nil {
			*file, err = picture.PNG(screen, width)
		}
		return err
	})
}

func (v *view) pixels() (*image.RGBA, error) {
	size, err := xproto.GetGeometry(v.x, xproto.Drawable(v.root)).Reply()
	if err != nil {
		return nil, err
	}
	paint, err := v.painter(size.Depth)
	if err != nil {
		return nil, err
	}
	m := image.NewRGBA(image.Rect(0, 0, int(size.Width), int(size.Height)))
	band := max(1, bandBytes/m.Stride)
	for top := 0; top < m.Rect.Dy(); top += band {
		rows := min(band, m.Rect.Dy()-top)
		got, err := xproto.GetImage(v.x, xproto.ImageFormatZPixmap, xproto.Drawable(v.root), 0, int16(top), size.Width, uint16(rows), math.MaxUint32).Reply()
		if err != nil {
			return nil, err
		}
		for y := range rows {
			paint(m.Pix[(top+y)*m.Stride:][:m.Stride], got.Data[y*len(got.Data)/rows:])
		}
	}
	return m, nil
}

// painter returns what turns a row of the server's pixels into RGBA. They are in this machine's byte order.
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

// channel is where a pixel keeps one colour.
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

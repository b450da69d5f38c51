package drive

import (
	"context"
	"hash/crc32"
	"image"
	"math"

	"github.com/jezek/xgb/xproto"

	"github.com/offstage-dev/offstage/internal/desktop/xclient"
)

// bandRows is how much of the screen one request fetches, so that a large screen is never in memory at once.
const bandRows = 64

func (d x11) Size(ctx context.Context) (size image.Point, err error) {
	err = d.query(ctx, func(c *xclient.Conn) error {
		size = screenOf(c).Max
		return nil
	})
	return size, err
}

func screenOf(c *xclient.Conn) image.Rectangle {
	screen := xproto.Setup(c.X).Roots[0]
	return image.Rect(0, 0, int(screen.WidthInPixels), int(screen.HeightInPixels))
}

func (d x11) Checksum(ctx context.Context) (sum uint32, err error) {
	err = d.query(ctx, func(c *xclient.Conn) error {
		size := screenOf(c).Max
		for top := 0; top < size.Y; top += bandRows {
			band, err := xproto.GetImage(c.X, xproto.ImageFormatZPixmap, xproto.Drawable(c.Root),
				0, int16(top), uint16(size.X), uint16(min(bandRows, size.Y-top)), math.MaxUint32).Reply()
			if err != nil {
				return err
			}
			sum = crc32.Update(sum, crc32.IEEETable, band.Data)
		}
		return nil
	})
	return sum, err
}

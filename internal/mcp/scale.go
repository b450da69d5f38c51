package mcp

import (
	"bytes"
	"fmt"
	"image"
	"image/png"
	"math"

	"golang.org/x/image/draw"

	"github.com/offstage-dev/offstage/internal/desktop/picture"
)

// The largest screenshot that is sent. A model's provider shrinks pictures that are much larger without saying so,
// and the model's coordinates would then be wrong.
const (
	maxEdge   = 1400
	maxPixels = 1_100_000
)

// scale relates the screen's pixels to those of the screenshots, which are the only ones that the model sees.
type scale struct{ screen, shown image.Point }

func scaleFor(screen image.Point) scale {
	x, y := float64(screen.X), float64(screen.Y)
	factor := min(1, maxEdge/max(x, y), math.Sqrt(maxPixels/(x*y)))
	return scale{screen, image.Pt(max(1, int(x*factor)), max(1, int(y*factor)))}
}

// toScreen returns the screen's pixel at the middle of a screenshot's pixel.
func (s scale) toScreen(x, y int) (image.Point, error) {
	if !image.Pt(x, y).In(image.Rectangle{Max: s.shown}) {
		return image.Point{}, fmt.Errorf("%d,%d is outside the screenshot: x runs from 0 to %d, and y from 0 to %d", x, y, s.shown.X-1, s.shown.Y-1)
	}
	return image.Pt((2*x+1)*s.screen.X/(2*s.shown.X), (2*y+1)*s.screen.Y/(2*s.shown.Y)), nil
}

func (s scale) toShown(x, y int) (int, int) {
	return x * s.shown.X / s.screen.X, y * s.shown.Y / s.screen.Y
}

// fit shrinks a PNG of the screen if it is too large, and returns it with its size.
func fit(file []byte) ([]byte, image.Point, error) {
	header, err := png.DecodeConfig(bytes.NewReader(file))
	if err != nil {
		return nil, image.Point{}, err
	}
	s := scaleFor(image.Pt(header.Width, header.Height))
	if s.shown == s.screen {
		return file, s.shown, nil
	}
	full, err := png.Decode(bytes.NewReader(file))
	if err != nil {
		return nil, image.Point{}, err
	}
	small := image.NewRGBA(image.Rectangle{Max: s.shown})
	draw.BiLinear.Scale(small, small.Rect, full, full.Bounds(), draw.Src, nil)
	file, err = picture.PNG(small, 0)
	return file, s.shown, err
}

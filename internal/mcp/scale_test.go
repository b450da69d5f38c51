package mcp

import (
	"image"
	"testing"
)

func TestEveryPixelOfAScreenshotLeadsToItsOwnPartOfTheScreen(t *testing.T) {
	for _, screen := range []image.Point{{1280, 800}, {1280, 1024}, {1920, 1080}, {3840, 2160}, {701, 4999}, {8000, 2}} {
		s := scaleFor(screen)
		if max(s.shown.X, s.shown.Y) > maxEdge || s.shown.X*s.shown.Y > maxPixels {
			t.Errorf("a screen of %v is shown at %v", screen, s.shown)
		}
		for i := range max(s.shown.X, s.shown.Y) {
			shown := image.Pt(min(i, s.shown.X-1), min(i, s.shown.Y-1))
			at, err := s.toScreen(shown.X, shown.Y)
			x, y := s.toShown(at.X, at.Y)
			if off := shown.Sub(image.Pt(x, y)); err != nil || !at.In(image.Rectangle{Max: screen}) || !off.In(image.Rect(0, 0, 2, 2)) {
				t.Fatalf("on a screen of %v, %v leads to %v, %v, which is shown at %d,%d", screen, shown, at, err, x, y)
			}
		}
	}
}

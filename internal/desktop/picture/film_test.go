package picture

import (
	"context"
	"errors"
	"fmt"
	"image"
	"image/color"
	"image/draw"
	"testing"
)

func TestPollShowsEachChangeAndKnowsAnEmptyScreen(t *testing.T) {
	filled := func(c color.Color, dot bool) []byte {
		m := image.NewRGBA(image.Rect(0, 0, 8, 8))
		if draw.Draw(m, m.Rect, image.NewUniform(c), image.Point{}, draw.Src); dot {
			m.Set(7, 7, color.Gray{Y: 128})
		}
		file, _ := PNG(m, 0)
		return file
	}
	white, red := filled(color.White, false), filled(color.RGBA{R: 255, A: 255}, false)
	screens := [][]byte{nil, nil, white, white, red, red, filled(color.Black, true), filled(color.Black, false), nil}
	refresh, refreshed := make(chan func(), len(screens)), 0
	for range screens {
		refresh <- func() { refreshed++ }
	}
	var shown []string
	film := Film{Interval: maxInterval, Refresh: refresh, Show: func(f Frame) { shown = append(shown, fmt.Sprint(f.PNG != nil, f.Occupied)) }}
	gone, taken := errors.New("gone"), 0
	err := Poll(t.Context(), film, func(context.Context) ([]byte, error) {
		if taken++; taken > len(screens) {
			return nil, gone
		}
		return screens[taken-1], nil
	})
	want := []string{"false false", "true false", "true true", "true true", "true false", "false false"}
	if !errors.Is(err, gone) || fmt.Sprintf("%q", shown) != fmt.Sprintf("%q", want) || refreshed+len(refresh) != len(screens) {
		t.Errorf("it showed %q, answered %d refreshes and returned %v", shown, refreshed, err)
	}
}

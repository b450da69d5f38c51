// Package picture encodes a desktop's pixels as a PNG.
package picture

import (
	"bytes"
	"image"
	"image/png"
)

// PNG encodes an opaque image. If width is positive, PNG first scales the image down by a whole factor, but not
// to less than that width.
func PNG(m *image.RGBA, width int) ([]byte, error) {
	if width > 0 {
		m = shrink(m, min(m.Rect.Dx()/width, m.Rect.Dy()))
	}
	var file bytes.Buffer
	err := (&png.Encoder{CompressionLevel: png.BestSpeed}).Encode(&file, m)
	return file.Bytes(), err
}

// shrink averages each square of n by n pixels.
func shrink(m *image.RGBA, n int) *image.RGBA {
	if n < 2 {
		return m
	}
	small := image.NewRGBA(image.Rect(0, 0, m.Rect.Dx()/n, m.Rect.Dy()/n))
	sums := make([]int, small.Stride)
	for y := range small.Rect.Dy() {
		clear(sums)
		for line := y * n; line < (y+1)*n; line++ {
			from := m.Pix[line*m.Stride:]
			for at := 0; at < len(sums); at += 4 {
				sum := sums[at : at+4]
				for range n {
					sum[0] += int(from[0])
					sum[1] += int(from[1])
					sum[2] += int(from[2])
					sum[3] += int(from[3])
					from = from[4:]
				}
			}
		}
		for at, sum := range sums {
			small.Pix[y*small.Stride+at] = byte(sum / (n * n))
		}
	}
	return small
}

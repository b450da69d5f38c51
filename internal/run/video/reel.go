package video

import (
	"slices"
	"time"
)

const (
	// A Reel's limits bound both its memory and the time that it takes to encode.
	maxShots, maxReelBytes = 400, 64 << 20
	// encodeTimeout is how long ffmpeg has for a whole Reel.
	encodeTimeout = 2 * time.Minute
	// lastShown is how long the last picture stays on the screen.
	lastShown = 300 * time.Millisecond
	// repeats is about how many times still pictures are repeated in one video, so that a player can seek in it.
	repeats = 50
)

// Reel keeps pictures in memory, for a video that may never be wanted. When it is full it drops every other picture of
// its older half, so it always spans the whole time, and has the most detail at the end. The zero value is empty.
type Reel struct {
	shots []shot
	bytes int
}

// Add adds a picture, which was taken at the given time since the beginning.
func (r *Reel) Add(picture []byte, at time.Duration) {
	r.shots, r.bytes = append(r.shots, shot{picture, at}), r.bytes+len(picture)
	for (len(r.shots) > maxShots || r.bytes > maxReelBytes) && len(r.shots) > 2 {
		var kept []shot
		for i, s := range r.shots {
			if i%2 == 1 && i <= len(r.shots)/2 {
				r.bytes -= len(s.picture)
			} else {
				kept = append(kept, s)
			}
		}
		r.shots = kept
	}
}

// Encode starts to write a video of the given length, which is as large as the model picture. The reel must not be
// empty, and may be changed as soon as Encode returns.
func (f FFmpeg) Encode(file string, r *Reel, model []byte, length time.Duration) (wait func() error, err error) {
	e, err := f.start(file, model, "")
	if err != nil {
		return nil, err
	}
	shots := append(slices.Clone(r.shots), shot{r.shots[len(r.shots)-1].picture, length + lastShown})
	shots[0].at = 0
	done := make(chan error, 1)
	go func() {
		defer time.AfterFunc(encodeTimeout, e.kill).Stop()
		step := max(lastShown, length/repeats)
		for i, s := range shots {
			e.write(s.picture, s.at)
			for at := s.at + step; i+1 < len(shots) && at < shots[i+1].at; at += step {
				e.write(s.picture, at)
			}
		}
		done <- e.finish()
	}()
	return func() error { return <-done }, nil
}

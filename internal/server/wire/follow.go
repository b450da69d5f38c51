package wire

import (
	"math"
	"time"

	"github.com/offstage-dev/offstage/internal/broker"
	"github.com/offstage-dev/offstage/internal/system/proc"
)

// Follow holds the fields of a request for a lease's next frame, or for the next part of a log.
type Follow struct {
	Desktop    bool  `json:"desktop"`
	After      int64 `json:"after"`
	WaitMS     int64 `json:"wait_ms"`
	Fresh      bool  `json:"fresh"`
	IntervalMS int64 `json:"interval_ms"`
}

// Follow reads the fields of the frame and output ops.
func (m Fields) Follow() (f Follow, err error) {
	err = m.Decode(Into{"desktop": &f.Desktop, "after": &f.After, "wait_ms": &f.WaitMS, "fresh": &f.Fresh, "interval_ms": &f.IntervalMS})
	return f, err
}

// Frame returns the request for a frame.
func (f Follow) Frame() broker.FrameRequest {
	return broker.FrameRequest{After: f.After, Wait: f.Output().Wait, Fresh: f.Fresh, Interval: milliseconds(f.IntervalMS)}
}

// Output returns the request for part of a log.
func (f Follow) Output() proc.OutputQuery {
	return proc.OutputQuery{After: f.After, Wait: milliseconds(f.WaitMS)}
}

// milliseconds converts a field to a duration. The broker allows far less than the limit here, which prevents an overflow.
func milliseconds(n int64) time.Duration {
	return time.Duration(min(max(n, 0), math.MaxInt32)) * time.Millisecond
}

package video

import (
	"fmt"
	"time"
)

const (
	// repeatInterval is how often a still picture is given to ffmpeg again, so that the file keeps up with the clock.
	repeatInterval = 500 * time.Millisecond
	// leadIn is how long the first picture is shown before the recording begins. ffmpeg writes a frame only once it has a later one.
	leadIn = 200 * time.Millisecond
	// backlog is how many pictures may wait for an ffmpeg that is behind.
	backlog = 16
)

// Recorder writes a video in real time, at 15 frames a second.
type Recorder struct {
	*encoder
	began    time.Time
	pictures chan shot
	stop     chan struct{}
	stopped  chan struct{}
}

type shot struct {
	picture []byte
	at      time.Duration
}

// Record starts a recording with the given picture, and returns once ffmpeg has written it.
func (f FFmpeg) Record(file string, first []byte) (*Recorder, error) {
	e, err := f.start(file, first, "fps=15,")
	if err != nil {
		return nil, err
	}
	r := &Recorder{encoder: e, began: time.Now().Add(-leadIn), pictures: make(chan shot, backlog), stop: make(chan struct{}), stopped: make(chan struct{})}
	go r.feed(first)
	select {
	case <-e.writing:
		return r, nil
	case <-e.child.Done():
		err = e.exited()
	case <-time.After(Timeout):
		err = fmt.Errorf("ffmpeg wrote no frame within %s", Timeout)
		e.kill()
	}
	_ = r.Close()
	return nil, err
}

// Show makes a picture the current one. It does not block, and must not be called concurrently.
func (r *Recorder) Show(picture []byte) {
	if len(r.pictures) == backlog {
		select {
		case <-r.pictures:
		default:
		}
	}
	r.pictures <- shot{picture, time.Since(r.began)}
}

func (r *Recorder) feed(picture []byte) {
	defer close(r.stopped)
	r.write(picture, 0)
	for next := (shot{picture, leadIn}); ; {
		r.write(next.picture, next.at)
		select {
		case next = <-r.pictures:
		case <-time.After(repeatInterval):
			next.at = time.Since(r.began)
		case <-r.stop:
			for len(r.pictures) > 0 {
				next = <-r.pictures
				r.write(next.picture, next.at)
			}
			r.write(next.picture, time.Since(r.began)+leadIn)
			return
		}
	}
}

// Close ends the recording, and returns an error if ffmpeg had failed.
func (r *Recorder) Close() error {
	defer time.AfterFunc(Timeout, r.kill).Stop()
	close(r.stop)
	<-r.stopped
	return r.finish()
}

// Package evidence follows a lease's screens and logs while a command runs. It records videos, and keeps what a person
// needs to understand a failure. It learns everything from the broker, so it knows no window system and no browser.
package evidence

import (
	"context"
	"errors"
	"sync"
	"time"

	"github.com/offstage-dev/offstage/client"
	"github.com/offstage-dev/offstage/internal/run/video"
	"github.com/offstage-dev/offstage/protocol"
)

const (
	// The least time between two pictures, for a recording and for evidence that will most likely be thrown away.
	recordInterval, evidenceInterval = 66 * time.Millisecond, 250 * time.Millisecond
	// logInterval is the least time between two parts of a log. It is short, because a log goes when its program crashes.
	logInterval = 5 * time.Millisecond
	// firstFrameWait is the longest that the command's start waits for a screen's first picture.
	firstFrameWait = 5 * time.Second
	// catchUpTimeout is the longest that the command's end waits for the last pictures and logs.
	catchUpTimeout = 8 * time.Second
	// followWait is how long each request waits for news.
	followWait = 15 * time.Second
	// retryInterval is the time between two requests that fail, as they do while the broker is being replaced.
	retryInterval = 500 * time.Millisecond
	// maxLog is how much of the end of each log is kept.
	maxLog = 1 << 20
)

// Screen says what to do with a lease's desktop or browser.
type Screen struct {
	Desktop bool
	// Record is the file to record it in, or "".
	Record string
}

// Options says what to follow.
type Options struct {
	Broker  client.Options
	Lease   int64
	Screens []Screen
	// Keep is whether Save may be called.
	Keep bool
	// FFmpeg has no Path if ffmpeg is not installed.
	FFmpeg video.FFmpeg
}

// Follower follows one lease.
type Follower struct {
	opts    Options
	began   time.Time
	screens []*screen
	cancel  context.CancelFunc
	loops   sync.WaitGroup

	connecting sync.Mutex
	broker     *client.Client
}

// screen holds what is known of a desktop or a browser.
type screen struct {
	Screen
	interval time.Duration

	mu         sync.Mutex
	frameTime  int64 // the broker's time of the latest frame
	latest     []byte
	occupied   []byte // the last picture that had a window or a page in it
	occupiedAt time.Duration
	filmErr    error // why the latest request for a frame failed
	reel       video.Reel
	recorder   *video.Recorder
	logTime    int64
	log        []byte
	logCut     bool
	hasLog     bool
	logErr     error
}

// request is a request for the frame or output op.
type request struct {
	Lease      int64 `json:"lease"`
	Desktop    bool  `json:"desktop"`
	After      int64 `json:"after"`
	WaitMS     int64 `json:"wait_ms"`
	Fresh      bool  `json:"fresh,omitempty"`
	IntervalMS int64 `json:"interval_ms,omitempty"`
}

// Follow returns once each screen is being watched, and the recordings have begun. It fails only if a recording cannot be
// made: a fault in the evidence is no reason not to run the command, and the summary will name it.
func Follow(opts Options) (*Follower, error) {
	ctx, cancel := context.WithCancel(context.Background())
	f := &Follower{opts: opts, began: time.Now(), cancel: cancel}
	for _, wanted := range opts.Screens {
		s := &screen{Screen: wanted, interval: evidenceInterval}
		if s.Record != "" {
			s.interval = recordInterval
		}
		f.screens = append(f.screens, s)
	}
	f.each(func(s *screen) {
		ctx, cancel := context.WithTimeout(ctx, 2*firstFrameWait)
		defer cancel()
		_, _ = f.nextFrame(ctx, s, firstFrameWait, false)
	})
	for _, s := range f.screens {
		if err := f.record(s); err != nil {
			_ = f.Close()
			return nil, err
		}
		f.loops.Go(func() {
			repeat(ctx, s.interval, func() (bool, error) { return f.nextFrame(ctx, s, followWait, false) })
		})
		if opts.Keep {
			f.loops.Go(func() { repeat(ctx, logInterval, func() (bool, error) { return f.nextOutput(ctx, s, followWait) }) })
		}
	}
	return f, nil
}

func (f *Follower) record(s *screen) (err error) {
	if s.Record == "" {
		return nil
	} else if s.filmErr != nil {
		return s.filmErr
	}
	s.recorder, err = f.opts.FFmpeg.Record(s.Record, s.latest)
	return err
}

func (f *Follower) each(work func(*screen)) {
	var all sync.WaitGroup
	for _, s := range f.screens {
		all.Go(func() { work(s) })
	}
	all.Wait()
}

// repeat calls next until ctx ends, or the broker says that it never has an answer.
func repeat(ctx context.Context, interval time.Duration, next func() (news bool, err error)) {
	for ctx.Err() == nil {
		news, err := next()
		if errors.Is(err, protocol.Unsupported) || errors.Is(err, protocol.UnknownOp) {
			return
		}
		pause := retryInterval
		if news {
			pause = interval
		}
		select {
		case <-ctx.Done():
		case <-time.After(pause):
		}
	}
}

func (f *Follower) call(ctx context.Context, op string, r request, reply any) error {
	broker, err := f.connect(ctx)
	if err != nil {
		return err
	}
	r.Lease = f.opts.Lease
	return broker.Call(ctx, op, r, reply)
}

// connect returns the connection, and replaces one that a restart has ended. That is never needed for a broker on another
// machine, whose local helper outlasts restarts.
func (f *Follower) connect(ctx context.Context) (*client.Client, error) {
	f.connecting.Lock()
	defer f.connecting.Unlock()
	if f.broker != nil {
		select {
		case <-f.broker.Lost():
		default:
			return f.broker, nil
		}
		if f.opts.Broker.URL != "" {
			return f.broker, nil
		}
	}
	broker, err := client.Connect(ctx, f.opts.Broker)
	if err == nil {
		f.broker = broker
	}
	return broker, err
}

func (f *Follower) nextFrame(ctx context.Context, s *screen, wait time.Duration, fresh bool) (news bool, err error) {
	var frame struct {
		Time     int64
		PNG      []byte
		Occupied bool
	}
	s.mu.Lock()
	r := request{Desktop: s.Desktop, After: s.frameTime, WaitMS: wait.Milliseconds(), Fresh: fresh, IntervalMS: s.interval.Milliseconds()}
	s.mu.Unlock()
	err = f.call(ctx, "frame", r, &frame)
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.filmErr = err; err != nil || frame.Time <= s.frameTime {
		return frame.Time != 0, err
	}
	at := time.Since(f.began)
	if s.frameTime, s.latest = frame.Time, frame.PNG; frame.Occupied {
		s.occupied, s.occupiedAt = frame.PNG, at
	}
	if s.recorder != nil {
		s.recorder.Show(frame.PNG)
	}
	if f.opts.Keep && f.opts.FFmpeg.Path != "" {
		s.reel.Add(frame.PNG, at)
	}
	return true, nil
}

func (f *Follower) nextOutput(ctx context.Context, s *screen, wait time.Duration) (news bool, err error) {
	var output struct {
		Text string
		Time int64
	}
	s.mu.Lock()
	r := request{Desktop: s.Desktop, After: s.logTime, WaitMS: wait.Milliseconds()}
	s.mu.Unlock()
	err = f.call(ctx, "output", r, &output)
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.logErr, s.hasLog = err, s.hasLog || err == nil; err != nil || output.Text == "" {
		return false, err
	}
	if r.After == s.logTime { // otherwise another request was answered meanwhile, with some of the same text
		s.log, s.logTime = append(s.log, output.Text...), output.Time
	}
	if len(s.log) > maxLog {
		s.log, s.logCut = s.log[len(s.log)-maxLog:], true
	}
	return true, nil
}

// catchUp fetches the present picture of each screen that is wanted and, if logs is set, the rest of its log.
func (f *Follower) catchUp(wanted func(*screen) bool, logs bool) {
	ctx, cancel := context.WithTimeout(context.Background(), catchUpTimeout)
	defer cancel()
	f.each(func(s *screen) {
		if !wanted(s) {
			return
		}
		// The broker may have two frames to give: the last that had a window in it, and an empty one.
		if news, _ := f.nextFrame(ctx, s, 0, true); news {
			_, _ = f.nextFrame(ctx, s, 0, false)
		}
		if logs {
			if news, _ := f.nextOutput(ctx, s, 0); news {
				_, _ = f.nextOutput(ctx, s, 0)
			}
		}
	})
}

// Close stops following, and finishes the recordings. It returns an error if one of them ended early.
func (f *Follower) Close() (err error) {
	f.catchUp(func(s *screen) bool { return s.recorder != nil }, false)
	f.cancel()
	f.loops.Wait()
	if f.broker != nil {
		_ = f.broker.Close()
	}
	for _, s := range f.screens {
		if s.recorder != nil {
			err = errors.Join(err, s.recorder.Close())
		}
	}
	return err
}

package broker

import (
	"context"
	"errors"
	"sync"
	"time"

	"github.com/offstage-dev/offstage/internal/browser"
	"github.com/offstage-dev/offstage/internal/desktop/picture"
	"github.com/offstage-dev/offstage/internal/lease"
	"github.com/offstage-dev/offstage/protocol"
)

const (
	// MaxFollowWait is the longest that a request for a frame or a log waits for something new.
	MaxFollowWait = 20 * time.Second
	// filmLinger is how long a camera runs on after the last request for one of its frames.
	filmLinger = 5 * time.Second
	// refreshTimeout is the longest that anyone waits for a camera to bring its picture up to date.
	refreshTimeout = 3 * time.Second
	// parkedInterval is how often a camera looks whether a parked browser has come back.
	parkedInterval = 200 * time.Millisecond
	// The bounds of FrameRequest.Interval.
	minFrameInterval, maxFrameInterval = 50 * time.Millisecond, time.Second
)

// FrameRequest asks for the next picture of a screen.
type FrameRequest struct {
	// After is the Time of the last frame that the caller has, or 0.
	After int64
	// Wait is how long to wait if there is no later frame.
	Wait time.Duration
	// Fresh brings the picture up to date first.
	Fresh bool
	// Interval is the time that the caller leaves between two frames. It matters only to the request that starts a camera.
	Interval time.Duration
}

// Frame is a picture of a screen.
type Frame struct {
	// Time is when the picture was taken, in Unix microseconds. It is 0 if there was no new frame.
	Time int64 `json:"time"`
	// PNG is nil if there is nothing to show, as when a browser is parked.
	PNG []byte `json:"png,omitempty"`
	// Occupied means that the picture has a window or a page in it.
	Occupied bool `json:"occupied"`
}

// films holds the film of each screen that is being followed.
type films struct {
	mu      sync.Mutex
	running map[filmKey]*film
}

// filmKey includes the user, so that nobody is given frames that were taken with another's rights.
type filmKey struct {
	as *Access
	of Subject
}

// film holds the frames that a camera has shown and that are still worth asking for.
type film struct {
	refresh chan func()
	ended   chan struct{}
	err     error // why it ended; read it only once ended is closed

	mu sync.Mutex
	// lastOccupied is kept beside latest, so that a reader who is slow still gets the last picture of a window that closed.
	lastOccupied, latest timedFrame
	changed              chan struct{}
	readers              int
	unread               *time.Timer // stops the camera
}

type timedFrame struct {
	picture.Frame
	time int64
}

// Frame returns the next picture of a lease's browser or desktop. The first request starts a camera, which runs until
// the requests stop. Filming neither wakes a parked browser nor counts as using a lease.
func (a *Access) Frame(ctx context.Context, of Subject, r FrameRequest) (Frame, error) {
	key := filmKey{a, of}
	f := a.b.films.open(key, min(max(r.Interval, minFrameInterval), maxFrameInterval))
	defer f.leave()
	if r.Fresh {
		f.awaitRefresh(ctx)
	}
	expired := time.After(min(r.Wait, MaxFollowWait))
	for ended := false; ; {
		next, changed := f.next(r.After)
		if next.time != 0 {
			return next.encode()
		} else if ended {
			a.b.films.forget(key, f)
			return Frame{}, f.err
		}
		select {
		case <-changed:
		case <-f.ended:
			ended = true
		case <-expired: // the camera may not have found out yet that there is no such lease
			_, _, err := a.browserOf(of.Lease)
			return Frame{}, err
		case <-ctx.Done():
			return Frame{}, ctx.Err()
		}
	}
}

func (t timedFrame) encode() (frame Frame, err error) {
	if frame.Time, frame.Occupied = t.time, t.Occupied; t.PNG != nil {
		frame.PNG, err = t.PNG()
	}
	return frame, err
}

// open returns a film, whose camera it starts if need be. The caller must leave the film.
func (all *films) open(key filmKey, interval time.Duration) *film {
	all.mu.Lock()
	defer all.mu.Unlock()
	if f := all.running[key]; f != nil && f.join() {
		return f
	}
	ctx, stop := context.WithCancel(key.as.b.ctx)
	f := &film{refresh: make(chan func()), ended: make(chan struct{}), changed: make(chan struct{}), readers: 1}
	f.unread = time.AfterFunc(time.Hour, func() { all.forget(key, f); stop() })
	f.unread.Stop()
	if all.running == nil {
		all.running = map[filmKey]*film{}
	}
	all.running[key] = f
	go func() {
		defer close(f.ended)
		f.err = key.as.shoot(ctx, key.of, picture.Film{Interval: interval, Show: f.show, Refresh: f.refresh})
	}()
	return f
}

func (all *films) forget(key filmKey, f *film) {
	all.mu.Lock()
	defer all.mu.Unlock()
	if all.running[key] == f {
		delete(all.running, key)
	}
}

// beforeClosing brings the films of a lease's browser up to date, because a client is about to close tabs. It returns at
// once if nobody is filming.
func (all *films) beforeClosing(id lease.ID) {
	var refreshing sync.WaitGroup
	all.mu.Lock()
	for key, f := range all.running {
		if key.of == (Subject{Lease: id}) {
			refreshing.Go(func() { f.awaitRefresh(context.Background()) })
		}
	}
	all.mu.Unlock()
	refreshing.Wait()
}

// join adds a reader. It returns false if the camera is already being stopped for lack of one.
func (f *film) join() bool {
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.readers == 0 && !f.unread.Stop() {
		return false
	}
	f.readers++
	return true
}

func (f *film) leave() {
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.readers--; f.readers == 0 {
		f.unread.Reset(filmLinger)
	}
}

func (f *film) show(frame picture.Frame) {
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.latest = (timedFrame{frame, max(time.Now().UnixMicro(), f.latest.time+1)}); frame.Occupied {
		f.lastOccupied = f.latest
	}
	close(f.changed)
	f.changed = make(chan struct{})
}

// next returns a frame that is later than after, if there is one, and a channel that is closed when another is shown.
func (f *film) next(after int64) (timedFrame, <-chan struct{}) {
	f.mu.Lock()
	defer f.mu.Unlock()
	for _, t := range []timedFrame{f.lastOccupied, f.latest} {
		if t.time > max(after, 0) {
			return t, f.changed
		}
	}
	return timedFrame{}, f.changed
}

func (f *film) awaitRefresh(ctx context.Context) {
	ctx, cancel := context.WithTimeout(ctx, refreshTimeout)
	defer cancel()
	select {
	case f.refresh <- cancel:
		<-ctx.Done()
	case <-f.ended:
	case <-ctx.Done():
	}
}

// shoot runs the camera of a subject until it fails. An on-demand lease has a new camera for each of its browsers.
func (a *Access) shoot(ctx context.Context, of Subject, film picture.Film) error {
	show, refreshed := film.Show, func() {}
	film.Show = func(frame picture.Frame) { show(frame); refreshed() } // a new camera's first frame is up to date
	for first := true; ; first = false {
		err := a.shootOnce(ctx, of, film)
		refreshed()
		if onDemand, _ := a.Parking(of.Lease); !onDemand || of.Desktop || ctx.Err() != nil {
			return err
		} else if first {
			show(picture.Frame{})
		}
		if refreshed, err = a.awaitUnparked(ctx, of.Lease, film.Refresh); err != nil {
			return err
		}
	}
}

// awaitUnparked returns once a lease is not parked, but not sooner than parkedInterval unless a refresh is asked for. The
// caller must answer that by calling refreshed, which may be called more than once.
func (a *Access) awaitUnparked(ctx context.Context, id lease.ID, refresh <-chan func()) (refreshed func(), err error) {
	for {
		select {
		case <-ctx.Done():
			return nil, ctx.Err()
		case refreshed = <-refresh:
		case <-time.After(parkedInterval):
			refreshed = func() {}
		}
		if _, parked := a.Parking(id); !parked {
			return refreshed, nil
		}
		refreshed()
	}
}

func (a *Access) shootOnce(ctx context.Context, of Subject, film picture.Film) error {
	s, ctx, err := a.view(ctx, of)
	if err != nil {
		return err
	}
	defer s.Close()
	a.note("is filming %s", describeSubject(of))
	if s.Endpoint != "" {
		err = browser.Film(ctx, a.b.opts.Driver(s.Spec), s.Surface, film)
	} else {
		err = a.b.desktops.Film(ctx, s.desktop, film)
	}
	if ctx.Err() != nil {
		return context.Cause(ctx)
	} else if !errors.As(err, new(*protocol.Error)) {
		err = protocol.Errorf(protocol.Unavailable, "cannot film %s: %v", describeSubject(of), err)
	}
	return err
}

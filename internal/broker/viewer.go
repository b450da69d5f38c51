package broker

import (
	"context"
	"errors"
	"net"
	"time"

	"github.com/offstage-dev/offstage/internal/browser"
	"github.com/offstage-dev/offstage/internal/desktop/drive"
	"github.com/offstage-dev/offstage/internal/lease"
	"github.com/offstage-dev/offstage/protocol"
)

// pictureTimeout limits the time spent taking one picture.
const pictureTimeout = 20 * time.Second

// Subject names something to watch.
type Subject = lease.Subject

// Viewer is one person's access to a Subject. It counts as touching an open lease, and keeps nothing else alive.
type Viewer struct {
	// Surface is the browser. If the subject is a desktop, its Endpoint is empty.
	browser.Surface
	// Spare means that the subject is a throwaway browser that has not been leased yet.
	Spare bool

	b       *Broker
	as      *Access
	subject Subject
	// screens and desktop are set if the subject is a desktop, or a browser that is shown through its desktop.
	screens browser.Screens
	desktop string
	end     context.CancelCauseFunc
}

// View opens a Viewer, which is valid until the returned context ends. That context ends when ctx does, or as
// soon as the subject's holder changes, in which case its cause says why. If the subject is a parked browser, View
// waits for it to come back.
func (a *Access) View(ctx context.Context, at Subject) (*Viewer, context.Context, error) {
	if at.Lease != 0 && !at.Desktop {
		done, err := a.UseBrowser(ctx, at.Lease)
		if err != nil {
			return nil, nil, err
		}
		defer done()
	}
	s, ctx, err := a.view(ctx, at)
	if err == nil {
		a.note("is watching %s", describeSubject(at))
	}
	if err == nil && at.Lease != 0 {
		context.AfterFunc(ctx, a.use(at.Lease, false))
	}
	return s, ctx, err
}

// Control tells the broker that the person has taken control, until done is called. Meanwhile the browser is not
// parked, and is not stopped for being idle or to make room.
func (s *Viewer) Control() (done func()) {
	s.as.note("took control of %s", describeSubject(s.subject))
	idle := s.subject.Surface
	if idle == "" {
		return s.as.use(s.subject.Lease, true)
	}
	s.b.post(lease.Control{Surface: idle})
	return func() { s.b.post(lease.Control{Surface: idle, Done: true}) }
}

func describeSubject(at Subject) string {
	return describeEnd(protocol.EndRequest{Lease: int64(at.Lease), Slot: at.Slot, Surface: string(at.Surface)})
}

func (a *Access) view(ctx context.Context, at Subject) (*Viewer, context.Context, error) {
	s := &Viewer{b: a.b, as: a, subject: at}
	ctx, s.end = context.WithCancelCause(ctx)
	var err error
	if !a.b.doAndWait(func() {
		if err = s.find(); err == nil {
			a.b.viewers[s] = true
		}
	}) {
		s.end(nil)
		return nil, nil, lease.ErrStopping
	}
	stop := context.AfterFunc(a.b.ctx, func() { s.end(lease.ErrStopping) })
	context.AfterFunc(ctx, func() {
		stop()
		a.b.do(func() { delete(a.b.viewers, s) })
	})
	if err != nil {
		s.end(nil)
		return nil, nil, err
	}
	return s, ctx, nil
}

// Close ends the viewer.
func (s *Viewer) Close() { s.end(nil) }

func (s *Viewer) find() error {
	target, err := s.b.machine.Locate(s.as.caller, s.subject)
	s.Surface, s.Spare, s.desktop = toSurface(target.Surface), target.Spare, target.Desktop
	if shower, ok := s.b.allocator.(browser.Shower); ok && s.Endpoint != "" {
		s.screens, s.desktop = shower.DesktopOf(s.Surface)
	} else if s.Endpoint == "" {
		s.screens = s.b.desktops
	}
	s.subject.Desktop = false // EndViewers names a lease without it
	return err
}

func (b *Broker) endViewers(e lease.EndViewers) {
	for s := range b.viewers {
		if s.subject == e.Subject && (!e.BrowserOnly || s.Endpoint != "") {
			s.end(protocol.Errorf(protocol.NoLease, "%s", e.Why))
		}
	}
}

var errNoScreen = protocol.Errorf(protocol.Unsupported, "the browser is headless, so it has no desktop")

// Share returns a VNC stream of a desktop, which takes no input.
func (s *Viewer) Share(ctx context.Context) (net.Conn, error) {
	if s.screens == nil {
		return nil, errNoScreen
	}
	return s.screens.Share(ctx, s.desktop)
}

// Controls returns a desktop's pointer and keyboard. They work until ctx ends.
func (s *Viewer) Controls(ctx context.Context) (drive.Controls, error) {
	if s.screens == nil {
		return nil, errNoScreen
	}
	s.as.note("took control of desktop %s", s.desktop)
	return s.screens.Controls(ctx, s.desktop)
}

// Screenshot returns a PNG of a subject. Unlike the page's small pictures, it counts as touching an open lease.
func (a *Access) Screenshot(ctx context.Context, of Subject) ([]byte, error) {
	defer a.use(of.Lease, false)()
	picture, err := a.Picture(ctx, of, 0)
	if err == nil {
		a.note("took a screenshot of %s", describeSubject(of))
	}
	return picture, err
}

// Picture returns a PNG of a subject. If width is not 0, it returns a PNG or JPEG of about that width.
func (a *Access) Picture(ctx context.Context, of Subject, width int) (picture []byte, err error) {
	ctx, cancel := context.WithTimeoutCause(ctx, pictureTimeout, protocol.Errorf(protocol.Unavailable, "no picture came within %s", pictureTimeout))
	defer cancel()
	s, ctx, err := a.view(ctx, of)
	if err != nil {
		return nil, err
	}
	defer s.Close()
	if s.screens == nil {
		picture, err = a.b.opts.Driver(s.Spec).Picture(ctx, s.Surface, width)
	} else if picture, err = s.screens.Picture(ctx, s.desktop, width); err != nil && !errors.Is(err, ctx.Err()) {
		err = protocol.Errorf(protocol.Desktop, "cannot take a picture of desktop %s: %v", s.desktop, err)
	}
	if ctx.Err() != nil {
		return nil, context.Cause(ctx)
	}
	return picture, err
}

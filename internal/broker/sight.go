package broker

import (
	"context"
	"errors"
	"net"
	"time"

	"github.com/offstage-dev/offstage/internal/browser"
	"github.com/offstage-dev/offstage/internal/browser/devtools"
	"github.com/offstage-dev/offstage/internal/lease"
	"github.com/offstage-dev/offstage/protocol"
)

// picturePatience bounds the taking of one picture.
const picturePatience = 20 * time.Second

// Subject names something to look at. One of Lease, Slot and Surface is set.
type Subject struct {
	// Lease is seen through its browser if it has one, unless Desktop is set.
	Lease   lease.ID
	Desktop bool
	Slot    int             // a dirty one
	Surface lease.SurfaceID // an idle one
}

// Sight is a look at a subject. It keeps nothing alive: the machine never hears of it.
type Sight struct {
	// Handle is the browser's. For a desktop it has no Endpoint.
	browser.Handle
	// Spare says that it is a throwaway that nobody has had yet.
	Spare bool

	b       *Broker
	subject Subject
	desktop string
	end     context.CancelCauseFunc
}

// Look begins a sight, which lasts as long as the returned context. That ends with
// ctx, or with its cause as soon as the subject changes hands.
func (b *Broker) Look(ctx context.Context, at Subject) (*Sight, context.Context, error) {
	s := &Sight{b: b, subject: at}
	ctx, s.end = context.WithCancelCause(ctx)
	var err error
	if !b.doAndWait(func() {
		if err = s.find(); err == nil {
			b.sights[s] = true
		}
	}) {
		s.end(nil)
		return nil, nil, lease.ErrStopping
	}
	stop := context.AfterFunc(b.ctx, func() { s.end(lease.ErrStopping) })
	context.AfterFunc(ctx, func() {
		stop()
		b.do(func() { delete(b.sights, s) })
	})
	if err != nil {
		s.end(nil)
		return nil, nil, err
	}
	return s, ctx, nil
}

// Close ends the sight.
func (s *Sight) Close() { s.end(nil) }

func (s *Sight) find() error {
	m, at := s.b.machine, s.subject
	switch {
	case at.Slot != 0:
		var dirty bool
		if s.desktop, dirty = m.DirtyDesktop(at.Slot); !dirty {
			return protocol.Errorf(protocol.NoLease, "slot %d is not dirty", at.Slot)
		}
	case at.Surface != "":
		surface, _ := m.Surface(at.Surface)
		if s.Handle = toSurface(surface).Handle; surface.State != protocol.SurfaceReady {
			return protocol.Errorf(protocol.NoLease, "there is no idle browser %.40q", at.Surface)
		}
		s.Spare = surface.Profile == "" && !s.b.opts.Rules.Fixed
	default:
		l, err := m.Live(at.Lease)
		if err != nil {
			return err
		}
		if surface, ok := m.Surface(l.Surface); ok && !at.Desktop {
			s.Handle = toSurface(surface).Handle
		} else if s.desktop = l.Desktop; s.desktop == "" && ok {
			return protocol.Errorf(protocol.BadRequest, "lease %d has no desktop, only a browser", l.ID)
		} else if s.desktop == "" {
			return protocol.Errorf(protocol.BadRequest, "lease %d has neither a desktop nor a browser, so there is nothing to see", l.ID)
		}
	}
	return nil
}

// endSights runs before any effect that could show a viewer the next tenant.
func (b *Broker) endSights(e protocol.Event) {
	over := e.Event == protocol.EventRevoked || e.Event == protocol.EventEnded
	for s := range b.sights {
		at := s.subject
		if at.Lease != 0 && int64(at.Lease) == e.Lease && over ||
			at.Slot != 0 && at.Slot == e.Slot && e.State != protocol.SlotDirty ||
			at.Surface != "" && string(at.Surface) == e.Surface && e.State != protocol.SurfaceReady {
			s.end(protocol.Errorf(protocol.NoLease, "%s", e.Message))
		}
	}
}

// Share returns a VNC stream of a desktop.
func (s *Sight) Share(ctx context.Context, withControl bool) (net.Conn, error) {
	return s.b.desktops.Share(ctx, s.desktop, withControl)
}

// Picture returns a PNG of a subject, or given a width, a PNG or JPEG of about that.
func (b *Broker) Picture(ctx context.Context, of Subject, width int) (picture []byte, err error) {
	ctx, cancel := context.WithTimeoutCause(ctx, picturePatience, protocol.Errorf(protocol.Unavailable, "no picture came within %s", picturePatience))
	defer cancel()
	s, ctx, err := b.Look(ctx, of)
	if err != nil {
		return nil, err
	}
	defer s.Close()
	if s.Endpoint != "" {
		picture, err = devtools.Picture(ctx, s.Endpoint, s.Address(), width)
	} else if picture, err = b.desktops.Picture(ctx, s.desktop, width); err != nil && !errors.Is(err, ctx.Err()) {
		err = protocol.Errorf(protocol.Desktop, "cannot take a picture of desktop %s: %v", s.desktop, err)
	}
	if ctx.Err() != nil {
		return nil, context.Cause(ctx)
	}
	return picture, err
}

//go:build linux

package x11

import (
	"bytes"
	"context"
	"image"
	"slices"
	"sync"
	"time"

	"github.com/jezek/xgb"
	"github.com/jezek/xgb/xproto"

	"github.com/offstage-dev/offstage/internal/desktop/picture"
	"github.com/offstage-dev/offstage/internal/desktop/xclient"
)

const (
	// copyInterval is the least time between two copies of a screen that keeps changing. It does not follow the film's
	// interval, because copying is cheap beside encoding, and the last copy before a window closes should be recent.
	copyInterval = 60 * time.Millisecond
	// drawingTime is how long a program is given to finish what it has begun to draw.
	drawingTime = 8 * time.Millisecond
)

// camera copies an X server's screen when the DAMAGE extension reports a change, so a still screen costs nothing.
type camera struct {
	*view
	film  picture.Film
	rearm func()
	last  [][]byte
	// occupied is what the last frame said.
	occupied bool
}

// Film is the camera of the desktop that DISPLAY and XAUTHORITY in env name; see [picture.Film]. Unlike the rest of this
// package it runs in the broker, as an ordinary client of the X server. It returns errors.ErrUnsupported if the server
// does not report changes.
func Film(ctx context.Context, env map[string]string, film picture.Film) error {
	conn, err := xclient.Dial(ctx, env)
	if err != nil {
		return err
	}
	defer conn.Close()
	c := &camera{view: &view{x: conn.X, root: conn.Root, mask: xproto.Setup(conn.X).ResourceIdMask}, film: film}
	if c.rearm, err = conn.WatchScreen(); err != nil {
		return conn.Explain(ctx, err)
	}
	for refreshed := func() {}; ; {
		err := c.take()
		if refreshed(); err != nil {
			return conn.Explain(ctx, err)
		}
		if refreshed, err = c.awaitChange(ctx, conn.Events); err != nil {
			return err
		}
	}
}

// awaitChange returns when the screen should be copied again. The caller must then call refreshed.
func (c *camera) awaitChange(ctx context.Context, events <-chan xgb.Event) (refreshed func(), err error) {
	began := time.Now()
	var due <-chan time.Time
	for {
		select {
		case <-ctx.Done():
			return nil, ctx.Err()
		case refreshed := <-c.film.Refresh:
			return refreshed, nil
		case _, open := <-events:
			if !open {
				return nil, xclient.ErrDisconnected
			} else if due == nil {
				due = time.After(max(drawingTime, copyInterval-time.Since(began)))
			}
		case <-due:
			return func() {}, nil
		}
	}
}

func (c *camera) take() error {
	c.rearm()
	before, err := c.visibleWindows()
	if err != nil {
		return err
	}
	screen, err := c.copyScreen()
	if err != nil {
		return err
	}
	after, err := c.visibleWindows()
	if err != nil {
		return err
	}
	// A window that opened or closed during the copy may not be in it.
	occupied := slices.ContainsFunc(before, func(w xproto.Window) bool { return slices.Contains(after, w) })
	if occupied == c.occupied && slices.EqualFunc(screen.bands, c.last, bytes.Equal) {
		return nil
	}
	c.last, c.occupied = screen.bands, occupied
	c.film.Show(picture.Frame{Occupied: occupied, PNG: sync.OnceValues(func() ([]byte, error) { return picture.PNG(screen.image(), 0) })})
	return nil
}

// visibleWindows lists the programs' windows that are on the screen. A window manager's frame does not count, because
// it stays for a moment after the window inside it has closed.
func (v *view) visibleWindows() (visible []xproto.Window, err error) {
	manager, err := v.windowManager()
	if err != nil {
		return nil, err
	}
	screen := xproto.Setup(v.x).Roots[0]
	bounds := image.Rect(0, 0, int(screen.WidthInPixels), int(screen.HeightInPixels))
	for parents := []xproto.Window{v.root}; len(parents) > 0; parents = parents[1:] {
		tree, err := xproto.QueryTree(v.x, parents[0]).Reply()
		if err != nil {
			continue // the window has just been destroyed
		}
		attributes, sizes := make([]xproto.GetWindowAttributesCookie, len(tree.Children)), make([]xproto.GetGeometryCookie, len(tree.Children))
		for i, w := range tree.Children {
			attributes[i], sizes[i] = xproto.GetWindowAttributes(v.x, w), xproto.GetGeometry(v.x, xproto.Drawable(w))
		}
		for i, w := range tree.Children {
			a, _ := attributes[i].Reply()
			size, _ := sizes[i].Reply()
			if a == nil || size == nil || a.MapState != xproto.MapStateViewable || a.Class == xproto.WindowClassInputOnly {
				continue
			}
			shown := image.Rect(0, 0, int(size.Width), int(size.Height)).Add(image.Pt(int(size.X), int(size.Y))).Intersect(bounds)
			switch {
			case shown.Dx() <= 1 || shown.Dy() <= 1: // toolkits map such windows for their own use
			case uint32(w)&^v.mask == manager:
				parents = append(parents, w)
			default:
				visible = append(visible, w)
			}
		}
	}
	return visible, nil
}

// windowManager returns the base of the window manager's ids, or 0 if there is no window manager.
func (v *view) windowManager() (uint32, error) {
	const name = "_NET_SUPPORTING_WM_CHECK"
	atom, err := xproto.InternAtom(v.x, true, uint16(len(name)), name).Reply()
	if err != nil || atom.Atom == xproto.AtomNone {
		return 0, err
	}
	check, err := xproto.GetProperty(v.x, false, v.root, atom.Atom, xproto.AtomWindow, 0, 1).Reply()
	if err != nil || len(check.Value) < 4 {
		return 0, err
	}
	return xgb.Get32(check.Value) &^ v.mask, nil
}

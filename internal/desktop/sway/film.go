//go:build linux

package sway

import (
	"bytes"
	"context"
	"image"
	"slices"
	"sync"
	"time"

	"github.com/offstage-dev/offstage/internal/desktop/picture"
	"github.com/offstage-dev/offstage/internal/desktop/swayipc"
	"github.com/offstage-dev/offstage/internal/desktop/wayland"
	"github.com/offstage-dev/offstage/internal/shim/control"
)

// copyInterval is the least time between two copies of a screen that keeps changing.
const copyInterval = 60 * time.Millisecond

// camera copies the screen when sway has drawn on it, so a still screen costs nothing.
type camera struct {
	film   picture.Film
	screen *wayland.Screen
	sway   *swayipc.Conn
	// last and occupied are what the last frame had.
	last     []byte
	occupied bool
}

// Film is the camera of the desktop whose Wayland socket is at display; see [picture.Film]. Unlike the rest of this
// package it runs in the broker, as an ordinary client of the compositor.
func Film(ctx context.Context, display string, film picture.Film) (err error) {
	watching, stop := context.WithCancelCause(ctx)
	defer stop(nil)
	c := &camera{film: film}
	if c.screen, err = wayland.OpenScreen(watching, display); err != nil {
		return err
	}
	defer c.screen.Close()
	if c.sway, err = swayipc.Dial(watching, display); err != nil {
		return err
	}
	defer c.sway.Close()
	changed := make(chan struct{})
	go func() { stop(watch(watching, display, changed)) }()
	for refreshed := func() {}; ; {
		err := c.take()
		if refreshed(); err != nil {
			stop(err)
		}
		select {
		case <-watching.Done():
			return context.Cause(watching)
		case refreshed = <-film.Refresh:
		case <-changed:
			refreshed = func() {}
		}
	}
}

// watch signals the changes of the screen. It has a connection of its own, because its wait cannot be interrupted.
func watch(ctx context.Context, display string, changed chan<- struct{}) error {
	screen, err := wayland.OpenScreen(ctx, display)
	if err != nil {
		return err
	}
	defer screen.Close()
	for {
		if err := screen.AwaitChange(); err != nil {
			return err
		}
		select {
		case changed <- struct{}{}:
			control.Pause(ctx, copyInterval)
		case <-ctx.Done():
			return ctx.Err()
		}
	}
}

func (c *camera) take() error {
	before, err := c.sway.Layout()
	if err != nil {
		return err
	}
	m := new(image.RGBA)
	if err := c.screen.Copy(m); err != nil {
		return err
	}
	after, err := c.sway.Layout()
	if err != nil {
		return err
	}
	// A window that opened or closed during the copy may not be in it.
	occupied := slices.ContainsFunc(before.Windows, func(w swayipc.Window) bool {
		return !w.Hidden && slices.ContainsFunc(after.Windows, func(still swayipc.Window) bool { return still.ID == w.ID })
	})
	if occupied != c.occupied || !bytes.Equal(m.Pix, c.last) {
		c.last, c.occupied = m.Pix, occupied
		c.film.Show(picture.Frame{Occupied: occupied, PNG: sync.OnceValues(func() ([]byte, error) { return picture.PNG(m, 0) })})
	}
	return nil
}

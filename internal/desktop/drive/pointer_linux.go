package drive

import (
	"context"
	"fmt"
	"image"
	"time"

	"github.com/jezek/xgb/xproto"

	"github.com/offstage-dev/offstage/internal/desktop/keyboard"
	"github.com/offstage-dev/offstage/internal/desktop/xclient"
)

// A drag moves in steps, because programs begin one only after some motion, and find its target only after more.
const (
	dragSteps = 12
	dragPause = 15 * time.Millisecond
)

func checkPoints(points []image.Point, screen image.Point) error {
	for _, p := range points {
		if !p.In(image.Rectangle{Max: screen}) {
			return fmt.Errorf("%d,%d is off the screen, which runs from 0,0 to %d,%d", p.X, p.Y, screen.X-1, screen.Y-1)
		}
	}
	return nil
}

func checkCount(of string, count, most int) error {
	if count < 1 || count > most {
		return fmt.Errorf("the number of %s is %d; it must be from 1 to %d", of, count, most)
	}
	return nil
}

// pointing moves the pointer to the first of the points, and calls do with the grip's modifiers held.
func (d x11) pointing(ctx context.Context, points []image.Point, with Grip, do func(*xclient.Conn) error) error {
	return d.input(ctx, func(c *xclient.Conn) error {
		if err := checkPoints(points, screenOf(c).Max); err != nil {
			return err
		}
		c.MovePointer(points[0].X, points[0].Y)
		release, err := keyboard.Hold(c, with.Modifiers)
		if err != nil {
			return err
		}
		err = do(c)
		if release(); err != nil {
			return err
		}
		return c.Settle(ctx)
	})
}

func (d x11) Move(ctx context.Context, to image.Point) error {
	return d.pointing(ctx, []image.Point{to}, Grip{}, func(*xclient.Conn) error { return nil })
}

func (d x11) Click(ctx context.Context, at image.Point, count int, with Grip) error {
	if err := checkCount("clicks", count, MaxClicks); err != nil {
		return err
	}
	return d.pointing(ctx, []image.Point{at}, with, func(c *xclient.Conn) error {
		focusPointed(c)
		return tap(ctx, c, with.Button, count)
	})
}

func (d x11) Scroll(ctx context.Context, at image.Point, notches int, with Grip) error {
	if err := checkCount("notches", notches, MaxNotches); err != nil {
		return err
	}
	return d.pointing(ctx, []image.Point{at}, with, func(c *xclient.Conn) error { return tap(ctx, c, with.Button, notches) })
}

func tap(ctx context.Context, c *xclient.Conn, button Button, times int) error {
	for range times {
		c.Fake(xproto.ButtonPress, byte(button))
		c.Fake(xproto.ButtonRelease, byte(button))
		// A click that the window manager holds back gets the modifiers that are down when it is passed on.
		if err := c.AwaitWM(ctx); err != nil {
			return err
		}
		// Toolkits take a second press with the same timestamp for a duplicate of the first.
		if times > 1 {
			time.Sleep(2 * time.Millisecond)
		}
	}
	return nil
}

func (d x11) Drag(ctx context.Context, from, to image.Point, with Grip) error {
	return d.pointing(ctx, []image.Point{from, to}, with, func(c *xclient.Conn) error {
		focusPointed(c)
		c.Fake(xproto.ButtonPress, byte(with.Button))
		defer c.Fake(xproto.ButtonRelease, byte(with.Button))
		if err := c.Settle(ctx); err != nil {
			return err
		}
		for step := 1; step <= dragSteps; step++ {
			at := from.Add(to.Sub(from).Mul(step).Div(dragSteps))
			c.MovePointer(at.X, at.Y)
			if err := xclient.Pause(ctx, dragPause); err != nil {
				return err
			}
		}
		return c.Settle(ctx)
	})
}

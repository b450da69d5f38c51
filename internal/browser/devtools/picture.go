package devtools

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"time"
)

// firstPictureTimeout is how long Picture waits for its preferred method before it tries the other one.
const firstPictureTimeout = 2 * time.Second

// ErrNoTab means that a browser has nothing to show.
var ErrNoTab = errors.New("the browser has no tab open")

// Frame holds the parameters of a Page.screencastFrame event.
type Frame struct {
	Data     []byte
	Number   int `json:"sessionId"`
	Metadata struct{ DeviceWidth, DeviceHeight float64 }
}

// Picture returns an image of a tab, or of the front tab if tab is "". It is a PNG if width is 0, and otherwise a JPEG
// of about that width. The endpoint is used only to find the tab. The image is fetched through socket, which cannot
// lead to a different browser.
//
// There are two methods, and each is the fallback for the other. A screenshot is always up to date, but fails if the
// page is hung. A screencast works on a hung page, but produces no frames for a hidden tab.
func Picture(ctx context.Context, endpoint, socket, tab string, width int) (picture []byte, err error) {
	if tab == "" {
		err = With(ctx, socket, func(c *Conn, ctx context.Context) error {
			all, err := c.Tabs(ctx)
			if err == nil {
				tab, err = FrontTab(ctx, endpoint, all)
			}
			return err
		})
	}
	if err != nil {
		return nil, err
	} else if tab == "" {
		return nil, ErrNoTab
	}
	first, second, format := (*Conn).Capture, (*Conn).firstFrame, Params{"format": "png"}
	if width > 0 {
		first, second, format = second, first, Params{"format": "jpeg", "quality": 75, "maxWidth": width, "maxHeight": 4 * width}
	}
	for _, method := range []struct {
		take    func(*Conn, context.Context, string, Params) ([]byte, error)
		timeout time.Duration
	}{{first, firstPictureTimeout}, {second, 2 * firstPictureTimeout}, {first, time.Minute}} {
		attemptCtx, cancel := context.WithTimeout(ctx, method.timeout)
		err = With(attemptCtx, socket, func(c *Conn, ctx context.Context) error {
			session, err := c.Attach(ctx, tab)
			if err == nil {
				picture, err = method.take(c, ctx, session, format)
			}
			return err
		})
		if cancel(); err == nil || ctx.Err() != nil {
			break
		}
	}
	return picture, err
}

// Capture takes a screenshot of a tab. It never scales the image, because scaling would resize the page while the lease
// holder is using it.
func (c *Conn) Capture(ctx context.Context, session string, format Params) ([]byte, error) {
	var shot struct{ Data []byte }
	err := c.CallIn(ctx, session, "Page.captureScreenshot", format, &shot)
	return shot.Data, err
}

func (c *Conn) firstFrame(ctx context.Context, session string, format Params) ([]byte, error) {
	frames := make(chan []byte, 1)
	c.OnEvent(func(e Event) {
		var frame Frame
		if e.Method == "Page.screencastFrame" && len(frames) == 0 && json.Unmarshal(e.Params, &frame) == nil {
			frames <- frame.Data
		}
	})
	if err := c.CallIn(ctx, session, "Page.startScreencast", format, nil); err != nil {
		return nil, err
	}
	select {
	case frame := <-frames:
		return frame, nil
	case <-c.Done():
		return nil, ErrClosed
	case <-ctx.Done():
		return nil, fmt.Errorf("the browser drew nothing: %w", ctx.Err())
	}
}

package devtools

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"slices"
	"time"
)

// firstPatience is how long one way to get a picture has before the other is tried.
const firstPatience = 2 * time.Second

// ErrNoTab means that a browser has nothing to show.
var ErrNoTab = errors.New("the browser has no tab open")

// Frame is the event Page.screencastFrame.
type Frame struct {
	Data     []byte
	Number   int `json:"sessionId"`
	Metadata struct{ DeviceWidth, DeviceHeight float64 }
}

// RecentTabs lists a browser's pages, the one that was last brought forward first and the blank ones last.
// Only the HTTP listing has that order.
func RecentTabs(ctx context.Context, endpoint string) ([]Tab, error) {
	address, err := url.JoinPath(endpoint, "json/list")
	if err != nil {
		return nil, err
	}
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, address, nil)
	if err != nil {
		return nil, err
	}
	response, err := direct.Do(request)
	if err != nil {
		return nil, Unreachable(err)
	}
	defer response.Body.Close()
	var listed []struct{ ID, Type, URL string }
	if err := json.NewDecoder(io.LimitReader(response.Body, MaxMessage)).Decode(&listed); err != nil {
		return nil, fmt.Errorf("the browser did not list its tabs: %w", err)
	}
	var used, blank []Tab
	for _, t := range listed {
		switch tab := (Tab{ID: t.ID, Type: t.Type, URL: t.URL}); {
		case t.Type != "page":
		case t.URL == "about:blank":
			blank = append(blank, tab)
		default:
			used = append(used, tab)
		}
	}
	return slices.Concat(used, blank), nil
}

// Attach begins a session with a tab.
func (c *Conn) Attach(ctx context.Context, tab string) (session string, err error) {
	var attached struct{ SessionID string }
	err = c.Call(ctx, "Target.attachToTarget", Params{"targetId": tab, "flatten": true}, &attached)
	return attached.SessionID, err
}

// Post sends a command and waits for no reply, which a page that shows a dialog would not give.
func (c *Conn) Post(ctx context.Context, session, method string, params Params) error {
	c.mu.Lock()
	c.lastID++
	command := Params{"id": c.lastID, "method": method, "sessionId": session}
	c.mu.Unlock()
	if params != nil {
		command["params"] = params
	}
	text, err := json.Marshal(command)
	if err != nil {
		return err
	}
	return c.transport.write(ctx, text)
}

// Picture returns a browser's front tab: as a PNG, or given a width, as a JPEG of about that.
// The endpoint only names the tab. The picture comes by the socket, which cannot be a stranger's.
//
// A capture is always up to date, but needs the page's help, which a hung one
// does not give. A screencast needs none, but has no frames of a hidden tab.
func Picture(ctx context.Context, endpoint, socket string, width int) (picture []byte, err error) {
	tabs, err := RecentTabs(ctx, endpoint)
	if err != nil {
		return nil, err
	} else if len(tabs) == 0 {
		return nil, ErrNoTab
	}
	first, second, format := (*Conn).Capture, (*Conn).firstFrame, Params{"format": "png"}
	if width > 0 {
		first, second, format = second, first, Params{"format": "jpeg", "quality": 75, "maxWidth": width, "maxHeight": 4 * width}
	}
	for _, way := range []struct {
		take     func(*Conn, context.Context, string, Params) ([]byte, error)
		patience time.Duration
	}{{first, firstPatience}, {second, 2 * firstPatience}, {first, time.Minute}} {
		trying, cancel := context.WithTimeout(ctx, way.patience)
		err = With(trying, socket, func(c *Conn, ctx context.Context) error {
			session, err := c.Attach(ctx, tabs[0].ID)
			if err == nil {
				picture, err = way.take(c, ctx, session, format)
			}
			return err
		})
		if cancel(); err == nil || ctx.Err() != nil {
			break
		}
	}
	return picture, err
}

// Capture has a tab draw itself. It is never scaled, which would resize the page under its holder.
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
	case <-c.done:
		return nil, ErrClosed
	case <-ctx.Done():
		return nil, fmt.Errorf("the browser drew nothing: %w", ctx.Err())
	}
}

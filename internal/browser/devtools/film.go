package devtools

import (
	"bytes"
	"context"
	"encoding/json"
	"slices"
	"strings"
	"time"

	"github.com/offstage-dev/offstage/internal/browser"
	"github.com/offstage-dev/offstage/internal/desktop/picture"
)

const (
	// lookInterval is how often the camera looks for what no event reports: another window coming to the front, and a
	// screencast that was refused or has lost its last frame.
	lookInterval = 400 * time.Millisecond
	// refreshTimeout limits the wait for a screenshot, which never comes from a page that is hung or shows a dialog.
	refreshTimeout = 2 * time.Second
)

var lossless = Params{"format": "png"}

// camera films a browser's front tab with a screencast, so a still page costs nothing. It enables no domain in the tab,
// because pages can detect some, and Page would change what happens to their dialogs.
type camera struct {
	*Conn
	endpoint string
	film     picture.Film
	// tabs has the most recently activated first. Those up to the front one are cast, since a tab whose address is
	// blank may have been drawn on by a client.
	tabs []*filmedTab
	last []byte // the picture that was last shown
	// occupied is what the last frame said.
	occupied bool
	acks     []func() // the frames that have not been acknowledged yet
}

type filmedTab struct {
	Tab
	session string   // "" unless the tab is being cast
	start   *Command // the command that began its screencast
	frames  int      // since its screencast began
	drawing bool     // a frame has come since the last look
	hidden  bool     // its screencast has said so since the tabs last changed their order
	picture []byte
	painted bool // picture is not blank; known only while the address is blank
}

func (t *filmedTab) addressed() bool { return t.URL != "" && t.URL != "about:blank" }
func (t *filmedTab) hasPage() bool   { return t.addressed() || t.painted }

// Film implements [browser.Filmer].
func (Driver) Film(ctx context.Context, s browser.Surface, film picture.Film) error {
	return With(ctx, s.Address(), func(c *Conn, ctx context.Context) error {
		return (&camera{Conn: c, endpoint: s.Endpoint, film: film}).run(ctx)
	})
}

func (c *camera) run(ctx context.Context) error {
	frames, changed := make(chan Event, 64), make(chan Event, 1)
	c.OnEvent(func(e Event) {
		to := changed
		if strings.HasPrefix(e.Method, "Page.screencast") {
			to = frames
		}
		select {
		case to <- e:
		default:
		}
	})
	err := c.Call(ctx, "Target.setDiscoverTargets", Params{"discover": true, "filter": []Params{{"type": "page"}}}, nil)
	if err == nil {
		err = c.follow(ctx)
	}
	look := time.NewTicker(lookInterval)
	defer look.Stop()
	var ackDue <-chan time.Time
	for err == nil {
		if ackDue == nil && len(c.acks) > 0 { // the browser sends frames as fast as they are acknowledged
			ackDue = time.After(c.film.Interval)
		}
		select {
		case <-ctx.Done():
			return ctx.Err()
		case <-c.Done():
			return ErrClosed
		case <-changed:
			err = c.follow(ctx)
		case e := <-frames:
			if len(changed) > 0 { // the frame may be of a new address
				<-changed
				err = c.follow(ctx)
			}
			c.receive(ctx, e)
		case <-ackDue:
			c.acks[0]()
			c.acks, ackDue = c.acks[1:], nil
		case <-look.C:
			err = c.look(ctx)
		case refreshed := <-c.film.Refresh:
			err = c.refresh(ctx)
			refreshed()
			look.Reset(lookInterval)
		}
	}
	return err
}

func (c *camera) list(ctx context.Context) error {
	recent, err := recentTabs(ctx, c.endpoint, func(Tab) bool { return false })
	if err != nil {
		return err
	}
	known := c.tabs
	c.tabs = nil
	reordered := !slices.EqualFunc(known, recent, func(t *filmedTab, listed Tab) bool { return t.ID == listed.ID })
	for _, listed := range recent {
		t := &filmedTab{}
		if i := slices.IndexFunc(known, func(t *filmedTab) bool { return t.ID == listed.ID }); i >= 0 {
			t = known[i]
		}
		if t.URL != listed.URL {
			t.painted = false
		}
		if t.addressed() != (&filmedTab{Tab: listed}).addressed() {
			t.picture = nil // a blank picture is not of the new page, and the old page's is not of a blank tab
		}
		t.Tab, t.hidden = listed, t.hidden && !reordered && len(c.tabs) > 0
		c.tabs = append(c.tabs, t)
	}
	return nil
}

// front returns the index of the first tab that has a page, or -1.
func (c *camera) front() int { return slices.IndexFunc(c.tabs, (*filmedTab).hasPage) }

// follow brings the list of tabs up to date, and casts those that may have to be shown.
func (c *camera) follow(ctx context.Context) error {
	if err := c.list(ctx); err != nil {
		return err
	}
	front := c.front()
	for i, t := range c.tabs {
		if front >= 0 && i > front {
			c.stopCast(ctx, t)
			t.picture = nil
		} else if t.session == "" && !t.hidden {
			c.startCast(ctx, t)
		}
	}
	c.show()
	return nil
}

func (c *camera) startCast(ctx context.Context, t *filmedTab) {
	session, err := c.Attach(ctx, t.ID)
	if err == nil { // otherwise the tab has just closed
		t.session, t.frames = session, 0
		t.start, _ = c.Send(ctx, session, "Page.startScreencast", lossless)
	}
}

func (c *camera) stopCast(ctx context.Context, t *filmedTab) {
	if t.session != "" {
		_ = c.Post(ctx, "", "Target.detachFromTarget", Params{"sessionId": t.session})
		t.start.Forget()
		t.session, t.start = "", nil
	}
}

func (c *camera) receive(ctx context.Context, e Event) {
	var frame struct {
		Frame
		Visible bool
	}
	i := slices.IndexFunc(c.tabs, func(t *filmedTab) bool { return t.session == e.Session })
	if i < 0 || json.Unmarshal(e.Params, &frame) != nil {
		return
	}
	t := c.tabs[i]
	if e.Method == "Page.screencastVisibilityChanged" {
		// Chromium dismisses a background tab's dialogs only if nobody is attached, and such a tab has no frames anyway.
		if t.hidden = !frame.Visible && i > 0; t.hidden {
			c.stopCast(ctx, t)
		}
		return
	}
	c.acks = append(c.acks, func() { _ = c.Post(ctx, e.Session, "Page.screencastFrameAck", Params{"sessionId": frame.Number}) })
	t.frames, t.drawing = t.frames+1, true
	t.setPicture(frame.Data)
	c.show()
}

func (t *filmedTab) setPicture(file []byte) {
	if !bytes.Equal(file, t.picture) {
		t.picture, t.painted = file, !t.addressed() && !picture.Blank(file)
	}
}

// show passes on the front tab's picture, if that is new.
func (c *camera) show() {
	if len(c.tabs) == 0 {
		return
	}
	t := c.tabs[max(0, c.front())]
	if t.picture != nil && (t.hasPage() != c.occupied || !bytes.Equal(t.picture, c.last)) {
		c.last, c.occupied = t.picture, t.hasPage()
		c.film.Show(picture.Encoded(c.last, c.occupied))
	}
}

func (c *camera) look(ctx context.Context) error {
	settled := len(c.tabs) <= 1
	for _, t := range c.tabs {
		// The browser drops frames while others are unacknowledged, and may have dropped the last. And list drops a picture
		// that came before the news of its address. A new screencast begins with the current picture.
		mayLackLast := t.frames > 1 || t.frames == 1 && t.picture == nil
		if t.start.NeedsRepeating() || !t.drawing && len(c.acks) == 0 && mayLackLast {
			c.stopCast(ctx, t)
		}
		t.drawing, settled = false, settled && t.session != ""
	}
	if settled {
		return nil
	}
	return c.follow(ctx)
}

// refresh takes a screenshot of the front tab, which unlike a screencast includes changes that have not been drawn yet.
// The tab's screencast is stopped until the next look, so that no older frame can follow the screenshot.
func (c *camera) refresh(ctx context.Context) error {
	if err := c.list(ctx); err != nil {
		return err
	}
	limited, cancel := context.WithTimeout(ctx, refreshTimeout)
	defer cancel()
	for i, t := range c.tabs {
		if i > 0 && !t.hasPage() {
			continue
		}
		var shot struct{ Data []byte }
		if c.CallTab(limited, t.ID, "Page.captureScreenshot", Params{"format": "png", "optimizeForSpeed": true}, &shot) == nil {
			c.stopCast(ctx, t)
			t.setPicture(shot.Data)
		}
		if t.hasPage() {
			break
		}
	}
	c.show()
	return nil
}

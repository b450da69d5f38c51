package web

import (
	"cmp"
	"context"
	"encoding/json"
	"net/http"
	"time"

	"github.com/coder/websocket"

	"github.com/offstage-dev/offstage/internal/broker"
	"github.com/offstage-dev/offstage/internal/browser/devtools"
	"github.com/offstage-dev/offstage/internal/server/httpd"
	"github.com/offstage-dev/offstage/protocol"
)

const (
	// framePause limits the screencast's frame rate, so that it does not take the processor from the lease's holder.
	framePause = 40 * time.Millisecond
	// stuckAfter is how long a tab may be silent after it is first shown, before the page is told.
	stuckAfter = 3 * time.Second
	// pictureTimeout limits the time spent taking a picture to save.
	pictureTimeout = 20 * time.Second
)

var frameFormat = devtools.Params{"format": "jpeg", "quality": 85}

// screenState is the part of viewState that starts afresh with each tab that is shown.
type screenState struct {
	// Width and Height are the tab's size, in the units of its mouse events. They are 0 if not known.
	Width  float64 `json:"width"`
	Height float64 `json:"height"`
	// Back and Forward mean that the tab's history has an entry in that direction.
	Back    bool `json:"back"`
	Forward bool `json:"forward"`
	// Locked means that the tab is blank because it was refused for want of a sign-in.
	Locked bool `json:"locked"`
}

// screencast is the state of the picture of the tab that is shown.
type screencast struct {
	screenState
	since    time.Time
	start    *devtools.Command // the command that began it
	frames   int               // frames since the screencast began
	drawing  bool              // a frame has arrived since the last poll
	hidden   bool
	checking bool // a check is in flight
}

// show starts showing a tab, which is nil if the browser has none.
func (m *mirror) show(ctx context.Context, t *tab) {
	if m.shown != nil {
		_ = m.browser.Post(ctx, m.shown.session, "Page.stopScreencast", nil)
	}
	m.screen.start.Forget()
	m.shown, m.screen = nil, screencast{since: time.Now()}
	if t == nil {
		return
	}
	if m.attach(ctx, t); t.session != "" {
		m.shown = t
		m.restartScreencast(ctx)
	}
}

func (m *mirror) restartScreencast(ctx context.Context) {
	m.screen.frames = 0
	_ = m.browser.Post(ctx, m.shown.session, "Page.stopScreencast", nil)
	m.screen.start.Forget()
	m.screen.start, _ = m.browser.Send(ctx, m.shown.session, "Page.startScreencast", frameFormat)
}

func (m *mirror) stuck() bool { return !m.shown.answered && time.Since(m.screen.since) > stuckAfter }

// refresh keeps the picture and the state of the tab that is shown up to date.
func (m *mirror) refresh(ctx context.Context) {
	t, s := m.shown, &m.screen
	if t == nil {
		return
	}
	if h, err := m.history(ctx); err == nil {
		s.Back, s.Forward = h.entry(-1) != 0, h.entry(1) != 0
	}
	// The browser drops frames while others are unacknowledged, and may have dropped the last.
	if s.start.NeedsRepeating() || !s.drawing && s.frames > 1 {
		m.restartScreencast(ctx)
	}
	if s.drawing = false; !s.checking && t.answered && !t.crashed && t.dialog == nil {
		m.check(ctx)
	}
}

// check asks the tab whether it is locked. If the tab is behind another, it has no screencast, so check takes its picture.
func (m *mirror) check(ctx context.Context) {
	session, since, hidden := m.shown.session, m.screen.since, m.screen.hidden
	m.screen.checking = true
	m.background(ctx, func() func() {
		callCtx, cancel := context.WithTimeout(ctx, callTimeout)
		defer cancel()
		locked := isLocked(callCtx, m.browser, session)
		var frame []byte
		if hidden {
			frame, _ = m.browser.Capture(callCtx, session, frameFormat)
		}
		return func() {
			if m.shown == nil || m.screen.since != since {
				return
			}
			if m.screen.checking, m.screen.Locked = false, locked; locked {
				m.askAgain(ctx)
			}
			if frame != nil && m.screen.hidden {
				_ = m.page.send(websocket.MessageBinary, frame)
			}
		}
	})
}

func (m *mirror) handleScreenEvent(ctx context.Context, e devtools.Event) error {
	var p struct {
		devtools.Frame
		Visible bool
	}
	if json.Unmarshal(e.Params, &p) != nil {
		return nil
	}
	s := &m.screen
	if e.Method == "Page.screencastVisibilityChanged" {
		s.hidden = !p.Visible
		return nil
	}
	s.frames++
	s.drawing, s.Width, s.Height = true, p.Metadata.DeviceWidth, p.Metadata.DeviceHeight
	time.AfterFunc(framePause, func() {
		_ = m.browser.Post(ctx, e.Session, "Page.screencastFrameAck", devtools.Params{"sessionId": p.Number})
	})
	return cmp.Or(m.sendState(), m.page.send(websocket.MessageBinary, p.Data))
}

// pictureOfTab replies with a PNG of the tab that a viewer shows, which need not be the front one.
func (s *server) pictureOfTab(w http.ResponseWriter, r *http.Request, subject broker.Subject) {
	ctx, cancel := context.WithTimeoutCause(r.Context(), pictureTimeout, protocol.Errorf(protocol.Unavailable, "no picture came within %s", pictureTimeout))
	defer cancel()
	viewer, ctx, err := s.broker.View(ctx, subject)
	if err != nil {
		httpd.Fail(w, err)
		return
	}
	defer viewer.Close()
	if viewer.Endpoint == "" {
		httpd.Fail(w, protocol.Errorf(protocol.BadRequest, "a desktop has no tabs"))
		return
	}
	picture, err := devtools.Picture(ctx, viewer.Endpoint, viewer.Address(), r.PathValue("tab"), 0)
	httpd.ReplyPicture(w, picture, cmp.Or(context.Cause(ctx), err)) // the browser may have a new holder by now
}

package web

import (
	"cmp"
	"context"
	"encoding/json"
	"slices"
	"time"

	"github.com/coder/websocket"

	"github.com/offstage-dev/offstage/internal/broker"
	"github.com/offstage-dev/offstage/internal/browser/devtools"
)

const (
	// lookEvery is how often a mirror asks which tab is in front, as no event tells of that.
	lookEvery = 700 * time.Millisecond
	// framePause holds a screencast to a rate that leaves the machine to its holder.
	framePause = 40 * time.Millisecond
	// askPatience is how long a browser has for one answer.
	askPatience = 5 * time.Second
)

var frameFormat = devtools.Params{"format": "jpeg", "quality": 85}

// inputs are the commands that a page in control may send to the tab that it sees.
var inputs = []string{
	"Input.dispatchMouseEvent", "Input.dispatchKeyEvent", "Input.insertText", "Page.handleJavaScriptDialog", "Page.navigate", "Page.reload",
}

// wish is a page's message: a tab to show, an input, or a change of control. That
// takes no new connection, as only one that saw a dialog open can answer it.
type wish struct {
	Control *bool
	Tab     string
	Method  string
	Params  devtools.Params
}

type tabNews struct {
	ID    string `json:"id"`
	Title string `json:"title"`
	URL   string `json:"url"`
}

type dialogNews struct {
	Type    string `json:"type"`
	Message string `json:"message"`
}

// news is what a page is told between frames, whenever any of it changes.
type news struct {
	Tabs []tabNews `json:"tabs"`
	Tab  string    `json:"tab"`
	// Width and Height are the tab's, in the units of its mouse events. They are 0 if not known.
	Width  float64     `json:"width"`
	Height float64     `json:"height"`
	Dialog *dialogNews `json:"dialog"`
	// Stuck says that the tab has not answered since the mirror came.
	Stuck bool `json:"stuck"`
}

// mirror shows a page one tab of a browser: the front one, unless the page chooses another.
type mirror struct {
	page    socket
	browser *devtools.Conn
	sight   *broker.Sight

	control  bool
	news     news
	told     string // the news that the page has
	chosen   string
	session  string
	answered chan struct{} // closed once the tab has answered
	looks    int           // since the tab was first shown
	frames   int           // since its screencast began
	drawing  bool          // a frame has come since the last look
	hidden   bool
}

func showBrowser(ctx context.Context, page socket, sight *broker.Sight) error {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	browser, err := devtools.Dial(ctx, sight.Address())
	if err != nil {
		return err
	}
	defer browser.Close()
	events := make(chan devtools.Event, 256)
	browser.OnEvent(func(e devtools.Event) {
		select {
		case events <- e:
		default:
		}
	})
	wishes := make(chan wish)
	go readWishes(ctx, page, wishes)
	looks := time.NewTicker(lookEvery)
	defer looks.Stop()

	m := &mirror{page: page, browser: browser, sight: sight, news: news{Tabs: []tabNews{}}}
	for err = m.look(ctx); err == nil; err = cmp.Or(err, m.tell()) {
		select {
		case e := <-events:
			err = m.hear(ctx, e)
		case w, open := <-wishes:
			if !open {
				return nil
			}
			err = m.grant(ctx, w)
		case <-looks.C:
			err = m.look(ctx)
		case <-browser.Done():
			return devtools.ErrClosed
		case <-ctx.Done():
			return nil
		}
	}
	return err
}

func readWishes(ctx context.Context, page socket, wishes chan<- wish) {
	defer close(wishes)
	for {
		var w wish
		if _, text, err := page.Read(context.WithoutCancel(ctx)); err != nil || json.Unmarshal(text, &w) != nil {
			return
		}
		select {
		case wishes <- w:
		case <-ctx.Done():
			return
		}
	}
}

func (m *mirror) tell() error {
	text, _ := json.Marshal(m.news)
	if string(text) == m.told {
		return nil
	}
	m.told = string(text)
	return m.page.send(websocket.MessageText, text)
}

func (m *mirror) grant(ctx context.Context, w wish) error {
	switch {
	case w.Control != nil:
		m.control = *w.Control && !m.sight.Spare // which is kept clean for its first holder
		if m.hidden {
			m.bringForward(ctx, m.news.Tab)
		}
	case w.Tab != "":
		m.chosen = w.Tab
		m.bringForward(ctx, w.Tab)
		return m.look(ctx)
	case m.control && m.session != "" && slices.Contains(inputs, w.Method):
		return m.browser.Post(ctx, m.session, w.Method, w.Params)
	}
	return nil
}

// bringForward does nothing for a mere watcher, who leaves the holder's tabs as they are.
func (m *mirror) bringForward(ctx context.Context, tab string) {
	if m.control {
		_ = m.browser.Post(ctx, "", "Target.activateTarget", devtools.Params{"targetId": tab})
	}
}

// look lists the tabs, and sees that the right one is shown and is up to date.
func (m *mirror) look(ctx context.Context) error {
	asking, cancel := context.WithTimeout(ctx, askPatience)
	defer cancel()
	recent, err := devtools.RecentTabs(asking, m.sight.Endpoint)
	all, otherErr := m.browser.Tabs(asking)
	if asking.Err() != nil {
		return nil // a busy browser may answer the next look
	} else if err = cmp.Or(err, otherErr); err != nil {
		return err
	}
	slices.SortFunc(all, func(a, b devtools.Tab) int { return cmp.Compare(a.ID, b.ID) })
	known := m.news.Tabs
	m.news.Tabs = []tabNews{}
	for _, t := range all {
		m.news.Tabs = append(m.news.Tabs, tabNews{ID: t.ID, Title: shown(t.Title), URL: shown(t.URL)})
		if m.control && len(known) > 0 && !slices.ContainsFunc(known, func(k tabNews) bool { return k.ID == t.ID }) {
			m.chosen = "" // a click may have opened it
		}
	}
	tab := m.chosen
	if !slices.ContainsFunc(all, func(t devtools.Tab) bool { return t.ID == tab }) {
		if tab = ""; len(recent) > 0 {
			tab = recent[0].ID
		}
	}
	if tab != m.news.Tab {
		m.turnTo(ctx, tab)
	} else if m.session != "" {
		return m.refresh(ctx)
	}
	return nil
}

// turnTo waits for nothing but the browser itself, as the tab may be hung.
func (m *mirror) turnTo(ctx context.Context, tab string) {
	if m.session != "" {
		_ = m.browser.Post(ctx, "", "Target.detachFromTarget", devtools.Params{"sessionId": m.session})
	}
	m.news, m.session, m.looks, m.frames, m.hidden = news{Tabs: m.news.Tabs}, "", 0, 0, false
	session, err := m.browser.Attach(ctx, tab)
	if err != nil {
		return // it has closed, or there was none
	}
	answered := make(chan struct{})
	m.news.Tab, m.session, m.answered = tab, session, answered
	_ = m.browser.Post(ctx, session, "Page.startScreencast", frameFormat)
	go func() {
		defer close(answered)
		_ = m.browser.CallIn(ctx, session, "Page.enable", nil, nil) // for its dialogs
	}()
}

func (m *mirror) refresh(ctx context.Context) error {
	const stuckLooks = 4
	select {
	case <-m.answered:
		m.news.Stuck = false
	default:
		m.news.Stuck = m.looks >= stuckLooks
	}
	m.looks++
	switch {
	case m.drawing:
		m.drawing = false
	case m.frames > 1: // frames are dropped while others are on their way, and the last may have been
		m.frames = 0
		_ = m.browser.Post(ctx, m.session, "Page.stopScreencast", nil)
		return m.browser.Post(ctx, m.session, "Page.startScreencast", frameFormat)
	case m.hidden && !m.news.Stuck && m.news.Dialog == nil: // a tab behind another has no screencast
		asking, cancel := context.WithTimeout(ctx, askPatience)
		defer cancel()
		if frame, err := m.browser.Capture(asking, m.session, frameFormat); err == nil {
			return m.page.send(websocket.MessageBinary, frame)
		}
	}
	return nil
}

func (m *mirror) hear(ctx context.Context, e devtools.Event) error {
	var p struct {
		devtools.Frame
		dialogNews
		Visible bool
	}
	if e.Session != m.session || json.Unmarshal(e.Params, &p) != nil {
		return nil
	}
	switch e.Method {
	case "Page.javascriptDialogOpening":
		m.news.Dialog = &dialogNews{Type: p.Type, Message: shown(p.Message)}
	case "Page.javascriptDialogClosed":
		m.news.Dialog = nil
	case "Page.screencastVisibilityChanged":
		m.hidden = !p.Visible
	case "Page.screencastFrame":
		m.frames++
		m.drawing, m.news.Width, m.news.Height = true, p.Metadata.DeviceWidth, p.Metadata.DeviceHeight
		time.AfterFunc(framePause, func() {
			_ = m.browser.Post(ctx, e.Session, "Page.screencastFrameAck", devtools.Params{"sessionId": p.Number})
		})
		return cmp.Or(m.tell(), m.page.send(websocket.MessageBinary, p.Data))
	}
	return nil
}

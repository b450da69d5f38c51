package web

import (
	"cmp"
	"context"
	"encoding/json"
	"slices"
	"sync"
	"time"

	"github.com/coder/websocket"

	"github.com/offstage-dev/offstage/internal/broker"
	"github.com/offstage-dev/offstage/internal/browser/devtools"
)

const (
	// pollInterval is how often a mirror asks for what no event reports, such as which tab is in front.
	pollInterval = 700 * time.Millisecond
	// callTimeout is how long the browser has to answer a call.
	callTimeout = 5 * time.Second
)

// inputs lists the CDP commands that a page in control may send straight to the tab that it is showing.
var inputs = []string{
	"Input.dispatchMouseEvent", "Input.dispatchKeyEvent", "Input.insertText", "Page.handleJavaScriptDialog", "Page.navigate",
}

// pageMessage is a message from the page, which sets one of the fields, or Method and Params. Control changes without
// a new connection, because only a connection that saw a dialog open can answer it.
type pageMessage struct {
	Control *bool
	Tab     string
	// Travel is -1 to go back in the tab's history, or 1 to go forward.
	Travel int
	Answer *answer
	Upload *filePart
	Input  *inputEvent
	Method string
	Params devtools.Params
}

// viewState describes the browser's tabs. It is sent to the page between frames, whenever it changes.
type viewState struct {
	Tabs []tabInfo `json:"tabs"`
	// The other fields describe the tab that is shown.
	Tab string `json:"tab"`
	// Address is the whole URL, because the person may edit it and go there.
	Address string `json:"address"`
	screenState
	Dialog  *dialog `json:"dialog"`
	Crashed bool    `json:"crashed"`
	// Stuck means that the tab has not responded since the mirror attached to it.
	Stuck bool `json:"stuck"`
}

// mirror streams one tab of a browser to the page. Its fields belong to the goroutine that runs showBrowser, which
// waits only for the browser. Anything that waits for a tab, which may be hung, goes through background.
type mirror struct {
	page     socket
	browser  *devtools.Conn
	viewer   *broker.Viewer
	input    *inputQueue
	results  chan func()
	lastSent string // the viewState that was last sent, as JSON

	tabs   []*tab // in the order in which they opened
	chosen *tab   // the tab that the person chose, if any
	front  *tab
	shown  *tab
	screen screencast

	control    *control       // nil while the person only watches
	closing    sync.WaitGroup // the connections of earlier controls
	lastDialog int            // the id of the latest dialog
}

func showBrowser(ctx context.Context, page socket, viewer *broker.Viewer) error {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	browser, err := devtools.Dial(ctx, viewer.Address())
	if err != nil {
		return err
	}
	defer browser.Close()
	events := browser.Collect(func(e devtools.Event) bool { return slices.Contains(mirroredEvents, e.Method) })
	messages := make(chan pageMessage)
	go readMessages(ctx, page, messages)
	polls := time.NewTicker(pollInterval)
	defer polls.Stop()

	m := &mirror{page: page, browser: browser, viewer: viewer, results: make(chan func())}
	defer m.closing.Wait()
	defer m.handBack(ctx)
	m.input = startInput(ctx, page, newBrowserInput(browser))
	defer m.input.close()
	err = m.poll(ctx)
	if err == nil {
		err = browser.Post(ctx, "", "Target.setDiscoverTargets", devtools.Params{"discover": true})
	}
	for ; err == nil; err = cmp.Or(err, m.update(ctx)) {
		select {
		case <-events.Ready:
			for _, e := range events.Take() {
				err = cmp.Or(err, m.handleEvent(ctx, e))
			}
		case <-m.control.ready():
			m.handleControlEvents(ctx)
		case w, open := <-messages:
			if !open {
				return nil
			}
			err = m.handleMessage(ctx, w)
		case apply := <-m.results:
			apply()
		case <-polls.C:
			err = m.poll(ctx)
		case <-browser.Done():
			return devtools.ErrClosed
		case <-ctx.Done():
			return nil
		}
	}
	return err
}

func readMessages(ctx context.Context, page socket, messages chan<- pageMessage) {
	defer close(messages)
	for {
		var w pageMessage
		if _, text, err := page.Read(context.WithoutCancel(ctx)); err != nil || json.Unmarshal(text, &w) != nil {
			return
		}
		select {
		case messages <- w:
		case <-ctx.Done():
			return
		}
	}
}

// background runs work in a goroutine, and then runs the function that it returns in the mirror's own.
func (m *mirror) background(ctx context.Context, work func() (apply func())) {
	go func() {
		select {
		case m.results <- work():
		case <-ctx.Done():
		}
	}()
}

func (m *mirror) poll(ctx context.Context) error {
	if err := m.listTabs(ctx); err != nil {
		return err
	}
	m.arrange(ctx)
	m.refresh(ctx)
	m.repeatTrip(ctx)
	m.findPicker(ctx)
	return nil
}

// update acts on whatever has just changed, and tells the page.
func (m *mirror) update(ctx context.Context) error {
	m.arrange(ctx)
	return m.sendState()
}

func (m *mirror) sendState() error {
	state := viewState{Tabs: []tabInfo{}, screenState: m.screen.screenState}
	for _, t := range m.tabs {
		state.Tabs = append(state.Tabs, tabInfo{ID: t.ID, Title: displayText(t.Title), URL: displayText(t.URL), Waiting: m.waitsOn(t) != nil})
	}
	if t := m.shown; t != nil {
		state.Tab, state.Address, state.Crashed, state.Stuck = t.ID, t.URL, t.crashed, m.stuck()
		state.Dialog = cmp.Or(m.waitsOn(t), m.control.choosing(t))
	}
	text, _ := json.Marshal(state)
	if string(text) == m.lastSent {
		return nil
	}
	m.lastSent = string(text)
	return m.page.send(websocket.MessageText, text)
}

func (m *mirror) handleMessage(ctx context.Context, w pageMessage) error {
	switch {
	case w.Control != nil && *w.Control && !m.viewer.Spare: // a spare browser must stay clean for its first holder
		return m.takeOver(ctx)
	case w.Control != nil:
		m.handBack(ctx)
	case w.Tab != "":
		m.chosen = m.tab(w.Tab)
		m.bringForward(ctx, m.chosen)
	case m.control == nil:
	case w.Answer != nil:
		m.answer(ctx, *w.Answer)
	case w.Upload != nil:
		m.control.receive(*w.Upload)
	case m.shown == nil:
	case w.Input != nil:
		m.forward(ctx, *w.Input)
	case w.Travel != 0 || w.Method == "Page.reload":
		m.control.dropSignIns(ctx, m.shown.ID, "")
		m.travel(ctx, w.Travel)
	case slices.Contains(inputs, w.Method):
		if w.Method == "Page.navigate" {
			m.control.dropSignIns(ctx, m.shown.ID, "")
			m.control.forgetTrip()
		}
		return m.browser.Post(ctx, m.shown.session, w.Method, w.Params)
	}
	return nil
}

// forward queues the person's input for the tab that is shown.
func (m *mirror) forward(ctx context.Context, e inputEvent) {
	lets := e.Type == keyUp || e.Type == mouseReleased || e.Type == releaseAll
	switch {
	case m.shown.dialog == nil || lets: // other input would wait for the dialog, and then reach a page that has moved on
		m.input.add(m.shown.ID, e)
	case e.Type == typedText || e.Type == pastedText:
		m.input.report(errDialogFirst)
	}
	if lets {
		m.findPickerSoon(ctx)
	}
}

// mirroredEvents lists the events that handleEvent uses.
var mirroredEvents = []string{
	"Target.targetCreated", "Target.targetDestroyed", "Inspector.targetCrashed", "Inspector.targetReloadedAfterCrash",
	"Page.javascriptDialogOpening", "Page.javascriptDialogClosed", "Page.screencastVisibilityChanged", "Page.screencastFrame",
}

func (m *mirror) handleEvent(ctx context.Context, e devtools.Event) error {
	if e.Session == "" {
		return m.handleTargetEvent(ctx, e)
	}
	i := slices.IndexFunc(m.tabs, func(t *tab) bool { return t.session == e.Session })
	if i < 0 {
		return nil
	}
	switch t := m.tabs[i]; e.Method {
	case "Page.javascriptDialogOpening":
		m.openDialog(t, e.Params)
	case "Page.javascriptDialogClosed":
		t.dialog, t.answered = nil, true
	case "Inspector.targetCrashed":
		t.crashed, t.dialog = true, nil
		m.control.forget(ctx, t.ID)
	case "Inspector.targetReloadedAfterCrash":
		if t.crashed = false; t == m.shown {
			m.restartScreencast(ctx)
		}
	default:
		if t == m.shown {
			return m.handleScreenEvent(ctx, e)
		}
	}
	return nil
}

package web

import (
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/offstage-dev/offstage/internal/browser/devtools"
)

// briefly is how long taking over waits for a tab, which may be hung.
const briefly = time.Second

// control is what a mirror has while the person is in control. It intercepts sign-ins and file choosers, on a
// connection of its own. Closing that connection undoes all of it, however the control ends.
type control struct {
	conn    *devtools.Conn
	events  *devtools.Events
	release func() // ends the Viewer.Control
	// targets has the tabs, and the frames that run in other processes, by session.
	targets map[string]target

	signIns []*signIn
	// asked has the tabs for which a sign-in has been shown or sought.
	asked map[string]bool
	// tried has the requests that have been given a password.
	tried   map[string]bool
	chooser *chooser
	picker  pickerState
	trip    trip
	// delivering counts the answers that are on their way into a tab.
	delivering sync.WaitGroup
}

// target is a tab or a frame, with the tab that it belongs to.
type target struct{ id, tab string }

var (
	// autoAttach holds each new target until it has been prepared, so that its first request or dialog is not missed.
	autoAttach    = devtools.Params{"autoAttach": true, "flatten": true, "waitForDebuggerOnStart": true}
	controlEvents = []string{
		"Target.attachedToTarget", "Target.detachedFromTarget", "Page.frameNavigated", "Page.frameDetached", "Page.fileChooserOpened", "Fetch.authRequired",
	}
)

func (m *mirror) takeOver(ctx context.Context) error {
	if m.control != nil {
		return nil
	}
	release := m.viewer.Control()
	conn, err := devtools.Dial(ctx, m.viewer.Address())
	if err != nil {
		release()
		return err
	}
	c := &control{conn: conn, release: release, targets: map[string]target{}, asked: map[string]bool{}, tried: map[string]bool{}}
	c.events = conn.Collect(func(e devtools.Event) bool {
		if e.Method == "Fetch.requestPaused" {
			go c.resume(ctx, e)
		}
		return slices.Contains(controlEvents, e.Method)
	})
	m.control = c
	if err := conn.Call(ctx, "Target.setAutoAttach", autoAttach, nil); err != nil {
		return err
	}
	m.handleControlEvents(ctx)
	if t := m.shown; t != nil {
		if m.screen.hidden {
			m.bringForward(ctx, t)
		}
		if t.answered && !t.crashed && t.dialog == nil { // otherwise the person's first click could overtake the preparation
			session := c.sessions()[t.ID]
			await(briefly, func() { _ = conn.CallIn(ctx, session, "Page.getFrameTree", nil, nil) })
			m.handleControlEvents(ctx)
		}
	}
	return nil
}

func (m *mirror) handBack(ctx context.Context) {
	c := m.control
	if c == nil {
		return
	}
	m.control = nil
	m.input.release()
	c.release()
	c.forgetTrip()
	if p, sessions := c.picker.open, c.sessions(); p != nil { // the holder cannot see the picker, which would take its next key
		c.delivering.Go(func() { _ = p.settle(ctx, c.conn, sessions, answer{}) })
	}
	m.closing.Go(func() {
		await(callTimeout, c.delivering.Wait) // the person may hand back right after choosing
		c.conn.Close()
	})
}

// deliver runs work, which takes a choice into a tab. The person's next input waits for it, but not for ever, because
// the page's handler may open a dialog. The result is closed when that wait is over.
func (m *mirror) deliver(ctx context.Context, patience time.Duration, work func() error) <-chan struct{} {
	finished, waited := make(chan struct{}), make(chan struct{})
	m.control.delivering.Go(func() {
		defer close(finished)
		if err := work(); err != nil && ctx.Err() == nil {
			m.input.report(fmt.Errorf("the choice did not reach the tab: %w", err))
		}
	})
	go func() {
		defer close(waited)
		await(patience, func() { <-finished })
	}()
	m.input.pause(func() { <-waited })
	return waited
}

// await runs work, but waits for it only so long. As work may outlast the wait, it must not use the mirror's fields.
func await(limit time.Duration, work func()) {
	done := make(chan struct{})
	go func() {
		defer close(done)
		work()
	}()
	select {
	case <-done:
	case <-time.After(limit):
	}
}

func (c *control) ready() <-chan struct{} {
	if c == nil {
		return nil
	}
	return c.events.Ready
}

// sessions returns the session of each target, by the target's id.
func (c *control) sessions() map[string]string {
	sessions := map[string]string{}
	for session, t := range c.targets {
		sessions[t.id] = session
	}
	return sessions
}

func (m *mirror) handleControlEvents(ctx context.Context) {
	c := m.control
	for _, e := range c.events.Take() {
		var p struct {
			SessionID, FrameID string
			TargetInfo         devtools.Tab
			Frame              struct{ ID string }
		}
		if json.Unmarshal(e.Params, &p) != nil {
			continue
		}
		switch tab := c.targets[e.Session].tab; e.Method {
		case "Target.attachedToTarget":
			m.prepare(ctx, e.Session, p.SessionID, p.TargetInfo)
		case "Target.detachedFromTarget":
			delete(c.targets, p.SessionID)
		case "Page.frameNavigated", "Page.frameDetached":
			if p.Frame.ID == tab {
				c.forget(ctx, tab)
			} else {
				c.dropSignIns(ctx, tab, p.Frame.ID+p.FrameID)
			}
		case "Page.fileChooserOpened":
			m.openChooser(ctx, tab, e)
		case "Fetch.authRequired":
			m.openSignIn(tab, e)
		}
	}
}

// prepare turns interception on in a new target, and lets the target run. It does not wait for the target.
func (m *mirror) prepare(ctx context.Context, parent, session string, info devtools.Tab) {
	c := m.control
	post := func(method string, params devtools.Params) { _ = c.conn.Post(ctx, session, method, params) }
	switch {
	case info.Type == "page":
		c.targets[session] = target{id: info.ID, tab: info.ID}
		if m.tab(info.ID) == nil {
			_ = m.listTabs(ctx)
		}
		if t := m.tab(info.ID); t != nil {
			m.attach(ctx, t)
			_ = m.browser.Call(ctx, "Browser.getVersion", nil, nil) // once this is answered, the tab's dialogs are reported
		}
	case info.Type == "iframe" && parent != "":
		c.targets[session] = target{id: info.ID, tab: c.targets[parent].tab}
	default:
		post("Runtime.runIfWaitingForDebugger", nil)
		_ = c.conn.Post(ctx, parent, "Target.detachFromTarget", devtools.Params{"sessionId": session})
		return
	}
	post("Fetch.enable", signInRequests)
	post("Page.enable", nil)
	post("Page.setInterceptFileChooserDialog", devtools.Params{"enabled": true})
	post("Target.setAutoAttach", autoAttach)
	post("Runtime.runIfWaitingForDebugger", nil)
}

// forget drops the dialogs of a tab whose page has gone. Like choosing and signInOf, it may be called on nil.
func (c *control) forget(ctx context.Context, tab string) {
	if c == nil {
		return
	}
	c.dropSignIns(ctx, tab, "")
	if c.chooser != nil && c.chooser.tab == tab {
		c.chooser = nil
	}
	if c.picker.open != nil && c.picker.open.tab == tab {
		c.picker.open = nil
	}
}

// choosing returns the file chooser or picker that is open in a tab.
func (c *control) choosing(t *tab) *dialog {
	switch {
	case c == nil:
	case c.chooser != nil && c.chooser.tab == t.ID:
		return c.chooser.dialog
	case c.picker.open != nil && c.picker.open.tab == t.ID:
		return c.picker.open.dialog
	}
	return nil
}

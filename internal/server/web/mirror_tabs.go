package web

import (
	"cmp"
	"context"
	"encoding/json"
	"slices"

	"github.com/offstage-dev/offstage/internal/browser/devtools"
)

// tab is what a mirror knows about one of the browser's tabs.
type tab struct {
	// ID never changes, so it is the one field that work in the background may read.
	ID         string
	Title, URL string
	// session is "" unless the mirror is attached. It may outlast the showing of the tab, because only a session that
	// saw a dialog open can answer it.
	session string
	// driven means that some other client was attached before the mirror was.
	driven   bool
	answered bool // the tab has responded to session
	crashed  bool
	dialog   *dialog // its alert, confirm, prompt or beforeunload
}

type tabInfo struct {
	ID    string `json:"id"`
	Title string `json:"title"`
	URL   string `json:"url"`
	// Waiting means that the tab waits on a dialog.
	Waiting bool `json:"waiting"`
}

func (m *mirror) tab(id string) *tab {
	if i := slices.IndexFunc(m.tabs, func(t *tab) bool { return t.ID == id }); i >= 0 {
		return m.tabs[i]
	}
	return nil
}

// note records what the browser says about a tab.
func (m *mirror) note(info devtools.Tab) {
	t := m.tab(info.ID)
	if t == nil {
		t = &tab{ID: info.ID}
		if m.tabs = append(m.tabs, t); m.control != nil {
			m.chosen = nil // follow a new tab, which the person's click may have opened
		}
	}
	if t.Title, t.URL = info.Title, info.URL; t.session == "" && m.control == nil { // control attaches to every tab
		t.driven = info.Attached
	}
}

func (m *mirror) remove(ctx context.Context, t *tab) {
	m.tabs = slices.DeleteFunc(m.tabs, func(other *tab) bool { return other == t })
	m.control.forget(ctx, t.ID)
	for _, role := range []**tab{&m.chosen, &m.front, &m.shown} {
		if *role == t {
			*role = nil
		}
	}
}

// listTabs brings the tabs up to date, and finds the one in front.
func (m *mirror) listTabs(ctx context.Context) error {
	callCtx, cancel := context.WithTimeout(ctx, callTimeout)
	defer cancel()
	all, err := m.browser.Tabs(callCtx)
	front, otherErr := devtools.FrontTab(callCtx, m.viewer.Endpoint, all)
	if unknown := slices.DeleteFunc(slices.Clone(all), func(t devtools.Tab) bool { return m.tab(t.ID) != nil }); len(unknown) > 1 {
		m.browser.SortAsOpened(callCtx, all) // several have opened since the last listing
	}
	if callCtx.Err() != nil {
		return nil // a busy browser may answer the next poll
	} else if err = cmp.Or(err, otherErr); err != nil {
		return err
	}
	for _, t := range slices.Clone(m.tabs) {
		if !slices.ContainsFunc(all, func(listed devtools.Tab) bool { return listed.ID == t.ID }) {
			m.remove(ctx, t)
		}
	}
	for _, info := range all {
		m.note(info)
	}
	m.front = m.tab(front)
	return nil
}

func (m *mirror) handleTargetEvent(ctx context.Context, e devtools.Event) error {
	var p struct {
		TargetID   string
		TargetInfo devtools.Tab
	}
	if json.Unmarshal(e.Params, &p) != nil {
		return nil
	}
	if p.TargetInfo.Type == "page" && m.tab(p.TargetInfo.ID) == nil || m.tab(p.TargetID) != nil {
		return m.listTabs(ctx)
	}
	return nil
}

// arrange shows the tab that should be shown, and attaches to the tabs whose dialogs the person may have to answer.
func (m *mirror) arrange(ctx context.Context) {
	want := cmp.Or(m.chosen, m.oldestWaiting(), m.front)
	if want == nil && len(m.tabs) > 0 {
		want = m.tabs[0]
	}
	if want != m.shown {
		m.show(ctx, want)
	}
	for _, t := range m.tabs {
		// Chromium dismisses the dialogs of a background tab unless a client is attached. A person who only watches must
		// not change that, because the holder would then find the tab blocked.
		if t == m.shown || t.driven || t.dialog != nil || m.control != nil {
			m.attach(ctx, t)
		} else if t.session != "" {
			_ = m.browser.Post(ctx, "", "Target.detachFromTarget", devtools.Params{"sessionId": t.session})
			t.session = ""
		}
	}
}

func (m *mirror) oldestWaiting() (oldest *tab) {
	for _, t := range m.tabs {
		if d := m.waitsOn(t); d != nil && (oldest == nil || d.ID < m.waitsOn(oldest).ID) {
			oldest = t
		}
	}
	return oldest
}

// attach subscribes to a tab's dialogs and crashes, unless the tab has closed.
func (m *mirror) attach(ctx context.Context, t *tab) {
	if t.session != "" {
		return
	}
	session, err := m.browser.Attach(ctx, t.ID)
	if err != nil {
		return
	}
	t.session, t.answered, t.crashed = session, false, false
	_ = m.browser.Post(ctx, session, "Inspector.enable", nil) // reports an earlier crash too
	_ = m.browser.Post(ctx, session, "Page.enable", nil)
	m.background(ctx, func() func() {
		_ = m.browser.CallIn(ctx, session, "Page.getFrameTree", nil, nil)
		return func() { t.answered = t.answered || t.session == session }
	})
}

// bringForward activates a tab if the person is in control. One who only watches must not change the holder's tabs.
func (m *mirror) bringForward(ctx context.Context, t *tab) {
	if m.control != nil && t != nil {
		_ = m.browser.Post(ctx, "", "Target.activateTarget", devtools.Params{"targetId": t.ID})
	}
}

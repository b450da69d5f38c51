package web

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"net/url"

	"github.com/offstage-dev/offstage/internal/browser/devtools"
	"github.com/offstage-dev/offstage/internal/util/text"
)

// maxDialogText is the most characters of a dialog's message that are shown.
const maxDialogText = 10_000

var errDialogFirst = errors.New("the tab is waiting on a dialog; answer that first")

// dialog is a window of the browser's own. The screencast does not include it, so the page draws a copy.
type dialog struct {
	// ID ties an answer to its dialog, so that a double click does not answer the next one too.
	ID int `json:"id"`
	// Type is alert, confirm, prompt or beforeunload for a script's dialog, and otherwise signin, file, select, input
	// or suggest.
	Type    string `json:"type"`
	Message string `json:"message"`
	// Site is the origin that asks.
	Site string `json:"site,omitempty"`
	// Problem says what was wrong with the last answer.
	Problem string `json:"problem,omitempty"`
	// Field describes the element or the value that is being asked for. See Field in page/dialogs.js.
	Field any `json:"field,omitempty"`
}

// answer is the person's answer to a dialog. It may hold a password, so it must never be logged.
type answer struct {
	ID     int
	Accept bool
	// Value is the text, the password or the index of the option.
	Value string
	User  string
}

// ifAccepted returns the error of delivering an answer, unless the person cancelled and so has lost nothing.
func (a answer) ifAccepted(err error) error {
	if a.Accept {
		return err
	}
	return nil
}

func (m *mirror) newDialog(d dialog) *dialog {
	m.lastDialog++
	d.ID, d.Message = m.lastDialog, text.Clip(d.Message, maxDialogText)
	return &d
}

// waitsOn returns the dialog that keeps a tab from going on, if there is one.
func (m *mirror) waitsOn(t *tab) *dialog { return cmp.Or(t.dialog, m.control.signInOf(t)) }

func (m *mirror) openDialog(t *tab, params json.RawMessage) {
	var p struct{ Type, Message, DefaultPrompt, URL string }
	if json.Unmarshal(params, &p) != nil {
		return
	}
	t.dialog = m.newDialog(dialog{Type: p.Type, Message: p.Message, Site: originOf(p.URL), Field: map[string]string{"value": p.DefaultPrompt}})
	if m.control != nil && m.chosen != t {
		m.chosen = nil // the dialog may block the chosen tab too, if the two share a process
	}
}

func originOf(address string) string {
	if u, err := url.Parse(address); err == nil && u.Host != "" {
		return displayText(u.Scheme + "://" + u.Host)
	}
	return ""
}

// answer passes an answer on, unless its dialog has gone.
func (m *mirror) answer(ctx context.Context, a answer) {
	for _, t := range m.tabs {
		if t.dialog != nil && t.dialog.ID == a.ID {
			_ = m.browser.Post(ctx, t.session, "Page.handleJavaScriptDialog", devtools.Params{"accept": a.Accept, "promptText": a.Value})
			t.dialog = nil
			m.stayOn(ctx, t)
		}
	}
	if tab := m.control.answerSignIn(ctx, a); tab != "" {
		m.screen.Locked = false // until the next check says otherwise
		m.stayOn(ctx, m.tab(tab))
	}
	m.answerChooser(ctx, a)
	m.answerPicker(ctx, a)
}

// stayOn keeps showing a tab that was shown for its dialog, so that the person sees what the answer did.
func (m *mirror) stayOn(ctx context.Context, t *tab) {
	if t != m.front && t == m.shown {
		m.bringForward(ctx, t)
		m.front = t
	}
}

package web

import (
	"context"
	"encoding/json"
	"slices"

	"github.com/offstage-dev/offstage/internal/browser/devtools"
)

// signInRequests selects the requests that may ask the person to sign in. Chromium reports a challenge only for a
// request that it has paused first, so images and the like are left out.
var signInRequests = devtools.Params{
	"handleAuthRequests": true,
	"patterns":           []devtools.Params{{"resourceType": "Document"}, {"resourceType": "XHR"}, {"resourceType": "Fetch"}},
}

// challenge is a server's or a proxy's demand for a name and password.
type challenge struct{ Source, Origin, Realm string }

// signIn is a request that waits for the person to answer a challenge. Requests of one tab with the same challenge
// share a dialog.
type signIn struct {
	challenge
	dialog                       *dialog
	tab, frame, session, request string
}

// resume lets a paused request go on unchanged.
func (c *control) resume(ctx context.Context, e devtools.Event) {
	var p struct{ RequestID string }
	if json.Unmarshal(e.Params, &p) == nil {
		_ = c.conn.Post(ctx, e.Session, "Fetch.continueRequest", devtools.Params{"requestId": p.RequestID})
	}
}

func (m *mirror) openSignIn(tab string, e devtools.Event) {
	var p struct {
		RequestID, FrameID string
		AuthChallenge      challenge
	}
	if json.Unmarshal(e.Params, &p) != nil {
		return
	}
	c := m.control
	s := &signIn{challenge: p.AuthChallenge, tab: tab, frame: p.FrameID, session: e.Session, request: p.RequestID}
	if i := slices.IndexFunc(c.signIns, func(other *signIn) bool { return other.tab == tab && other.challenge == s.challenge }); i >= 0 {
		s.dialog = c.signIns[i].dialog
	} else {
		s.dialog = m.newDialog(dialog{Type: "signin", Message: s.Realm, Site: displayText(s.Origin), Field: map[string]bool{"proxy": s.Source == "Proxy"}})
	}
	if c.tried[s.key()] {
		s.dialog.Problem = "That name and password were not accepted."
	}
	c.signIns, c.asked[tab] = append(c.signIns, s), true
}

// key tells a repeated challenge from the next one, such as the site's after the proxy's.
func (s *signIn) key() string { return s.request + " " + s.Source + " " + s.Origin }

func (c *control) signInOf(t *tab) *dialog {
	if c != nil {
		for _, s := range c.signIns {
			if s.tab == t.ID {
				return s.dialog
			}
		}
	}
	return nil
}

// answerSignIn returns the tab whose sign-in was answered, or "" if the answer is for another dialog.
func (c *control) answerSignIn(ctx context.Context, a answer) (tab string) {
	c.endSignIns(ctx, a, func(s *signIn) bool {
		if s.dialog.ID == a.ID {
			tab = s.tab
		}
		return s.dialog.ID == a.ID
	})
	return tab
}

// dropSignIns cancels the sign-ins of a frame or, if frame is "", of a whole tab. No event says that a request was abandoned.
func (c *control) dropSignIns(ctx context.Context, tab, frame string) {
	c.endSignIns(ctx, answer{}, func(s *signIn) bool { return s.tab == tab && (frame == "" || s.frame == frame) })
}

func (c *control) endSignIns(ctx context.Context, a answer, match func(*signIn) bool) {
	response := devtools.Params{"response": "CancelAuth"}
	if a.Accept {
		response = devtools.Params{"response": "ProvideCredentials", "username": a.User, "password": a.Value}
	}
	c.signIns = slices.DeleteFunc(c.signIns, func(s *signIn) bool {
		if !match(s) {
			return false
		}
		c.tried[s.key()] = a.Accept
		_ = c.conn.Post(ctx, s.session, "Fetch.continueWithAuth", devtools.Params{"requestId": s.request, "authChallengeResponse": response})
		return true
	})
}

// isLocked reports whether a tab shows the empty page that Chromium leaves when nobody answers a challenge. It runs a
// script only in the browser's own error pages.
func isLocked(ctx context.Context, browser *devtools.Conn, session string) bool {
	var reply struct {
		FrameTree struct {
			Frame struct{ UnreachableURL string }
		}
		Result struct{ Value bool }
	}
	const refused = `[401, 407].includes(performance.getEntriesByType("navigation")[0]?.responseStatus)`
	if browser.CallIn(ctx, session, "Page.getFrameTree", nil, &reply) == nil && reply.FrameTree.Frame.UnreachableURL != "" {
		_ = browser.CallIn(ctx, session, "Runtime.evaluate", devtools.Params{"expression": refused}, &reply)
	}
	return reply.Result.Value
}

// askAgain reloads a locked tab, because its challenge came before the person took over. It does so only once, so that
// the person can cancel.
func (m *mirror) askAgain(ctx context.Context) {
	if c := m.control; c != nil && !c.asked[m.shown.ID] {
		c.asked[m.shown.ID] = true
		m.travel(ctx, 0)
	}
}

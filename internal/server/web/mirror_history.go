package web

import (
	"context"
	"errors"

	"github.com/offstage-dev/offstage/internal/browser/devtools"
)

// history is a tab's reply to Page.getNavigationHistory. The browser gives it even if the tab is hung.
type history struct {
	CurrentIndex int
	Entries      []struct{ ID int }
}

// entry returns the id of the entry that is some steps from the current one, or 0.
func (h history) entry(steps int) int {
	if i := h.CurrentIndex + steps; i >= 0 && i < len(h.Entries) {
		return h.Entries[i].ID
	}
	return 0
}

// history fails at once for a tab that is between two pages, because waiting would hold up the whole viewer.
func (m *mirror) history(ctx context.Context) (h history, _ error) {
	ctx, cancel := context.WithTimeout(ctx, callTimeout)
	defer cancel()
	command, err := m.browser.Send(ctx, m.shown.session, "Page.getNavigationHistory", nil)
	if err == nil {
		err = command.Wait(ctx, &h)
	}
	return h, err
}

// trip is the latest Back, Forward or Reload. It is remembered because a tab that is between two pages refuses it.
type trip struct {
	tab     *tab
	steps   int
	refused bool              // the tab would not give its history
	command *devtools.Command // nil unless it was sent
}

// travel goes some steps through the history of the tab that is shown. With 0 steps, it reloads the tab. The person must
// be in control.
func (m *mirror) travel(ctx context.Context, steps int) {
	m.control.forgetTrip()
	t := &m.control.trip
	t.tab, t.steps = m.shown, steps
	if steps == 0 {
		t.command, _ = m.browser.Send(ctx, m.shown.session, "Page.reload", nil)
		return
	}
	h, err := m.history(ctx)
	t.refused = errors.Is(err, devtools.ErrBetweenPages)
	if id := h.entry(steps); id != 0 {
		t.command, _ = m.browser.Send(ctx, m.shown.session, "Page.navigateToHistoryEntry", devtools.Params{"entryId": id})
	}
}

// repeatTrip tries a refused trip again, unless the person has moved on to another tab.
func (m *mirror) repeatTrip(ctx context.Context) {
	switch c := m.control; {
	case c == nil:
	case c.trip.tab != m.shown:
		c.forgetTrip()
	case c.trip.refused || c.trip.command.NeedsRepeating():
		m.travel(ctx, c.trip.steps)
	}
}

func (c *control) forgetTrip() {
	c.trip.command.Forget()
	c.trip = trip{}
}

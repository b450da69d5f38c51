package web

import (
	"cmp"
	"slices"

	"github.com/offstage-dev/offstage/internal/lease"
	"github.com/offstage-dev/offstage/protocol"
)

// attribute returns a status in which the tags and profiles of other users than the viewer begin with their user's name.
// An admin could otherwise not tell whose a card is, and the page would take two users' profiles of one name for one.
func attribute(status protocol.Status, viewer string) protocol.Status {
	label := func(user string, title, profile *string) {
		if user == viewer {
			return
		}
		user = cmp.Or(user, lease.OwnerName)
		if *title = user + ": " + cmp.Or(*title, "untagged"); *profile != "" {
			*profile = user + ": " + *profile
		}
	}
	status.Leases, status.BrowserLeases = slices.Clone(status.Leases), slices.Clone(status.BrowserLeases)
	for _, leases := range [][]protocol.Lease{status.Leases, status.BrowserLeases} {
		for i, l := range leases {
			title := &leases[i].Tag
			if l.Name != "" {
				title = &leases[i].Name
			}
			label(l.User, title, &leases[i].Profile)
		}
	}
	status.Surfaces = slices.Clone(status.Surfaces)
	for i, s := range status.Surfaces {
		label(s.User, new(string), &status.Surfaces[i].Profile)
	}
	status.Waiters = slices.Clone(status.Waiters[:min(len(status.Waiters), maxWaiters)])
	for i, w := range status.Waiters {
		label(w.User, &status.Waiters[i].Tag, &status.Waiters[i].Profile)
	}
	return status
}

// countOthers adds to a member's state what the other users have.
func (s *state) countOthers(others *protocol.Others) {
	if others != nil {
		s.Slots = usage{} // a member cannot have one
		s.Browsers.Leased += others.LeasedBrowsers
		s.Browsers.Aside += others.IdleBrowsers
		s.OthersWaiting = others.Waiters
	}
}

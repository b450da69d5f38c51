// Package wording holds the text of everything that the lease machine tells people: its refusals, and its notices
// for the log and the watchers. It decides nothing.
package wording

import (
	"fmt"
	"strings"

	"github.com/offstage-dev/offstage/internal/util/text"
)

// Lease identifies a lease in a message.
type Lease struct {
	ID        int64
	Tag, User string
}

func (l Lease) String() string { return withNote(ofUser(fmt.Sprint("lease ", l.ID), l.User), l.Tag) }

// Browser identifies a browser in a message.
type Browser struct{ ID, Profile, User string }

func (b Browser) String() string { return withNote(ofUser("browser "+b.ID, b.User), b.Profile) }

// Request identifies a request in a message.
type Request struct{ Tag, User string }

func (r Request) String() string { return withNote(ofUser("a request", r.User), r.Tag) }

// ofUser names the user whom subject belongs to, unless that is the broker's owner.
func ofUser(subject, user string) string {
	if user == "" {
		return subject
	}
	return subject + " of user " + user
}

// withNote returns subject followed by a user's text in parentheses, if there is any.
func withNote(subject, note string) string {
	if strings.TrimSpace(note) == "" {
		return subject
	}
	return fmt.Sprintf("%s (%s)", subject, text.Safe(text.Abridge(note, 80)))
}

// Parts lists what a lease was given.
type Parts struct {
	Slot     int
	Desktop  string
	Ports    []int
	Browser  Browser
	OnDemand bool // it has addresses, but no browser yet
}

func (p Parts) String() string {
	var parts []string
	if p.Slot != 0 {
		parts = append(parts, fmt.Sprintf("slot %d", p.Slot))
	}
	if p.Desktop != "" {
		parts = append(parts, "desktop "+p.Desktop)
	}
	if len(p.Ports) > 0 {
		parts = append(parts, fmt.Sprintf("ports %v", p.Ports))
	}
	if p.OnDemand {
		parts = append(parts, "a browser on demand")
	}
	if p.Browser.ID != "" {
		parts = append(parts, "browser "+p.Browser.ID)
	}
	if p.Browser.Profile != "" {
		parts = append(parts, fmt.Sprintf("profile %q", p.Browser.Profile))
	}
	return strings.Join(parts, ", ")
}

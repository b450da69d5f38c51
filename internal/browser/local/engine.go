package local

import (
	"context"

	"github.com/offstage-dev/offstage/internal/browser"
	"github.com/offstage-dev/offstage/internal/browser/profile"
	"github.com/offstage-dev/offstage/internal/browser/spec"
)

// engine is the part of the allocator's work that differs between Chromium and Firefox. The shim's part is in launch.go.
type engine interface {
	// programs lists the browsers to try, in order. If given is not "", it names the program instead of the broker's settings.
	programs(ctx context.Context, given string) ([]string, error)
	// prepare readies the request's data folder, which exists unless it is to start empty, and adds to the request's flags.
	prepare(*StartRequest) error
	// completeCopy makes up for what a copy of a running browser's files may lack. It returns what it cannot add to the copy.
	completeCopy(ctx context.Context, endpoint, to string) (unsaved, error)
	// snapshot copies a running browser's data folder without losing or damaging a site's data, and is otherwise like completeCopy.
	snapshot(ctx context.Context, endpoint, data, to string) (unsaved, error)
	// finishDraft makes a snapshot fit to be the named profile.
	finishDraft(ctx context.Context, draft profile.Draft, name string, from browser.Surface, held unsaved) error
	// login returns the command that opens the named profile for a person, and creates the profile if it does not exist.
	// The command may be followed by "--" and a URL.
	login(ctx context.Context, name string) ([]string, error)
}

func (a *Allocator) engine(e spec.Engine) engine {
	if e == spec.Firefox {
		return firefoxEngine{a}
	}
	return chromiumEngine{a}
}

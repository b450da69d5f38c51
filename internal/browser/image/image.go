// Package image is what the allocators of containers agree on: with the image
// in deploy/browser, and with each other.
package image

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/offstage-dev/offstage/internal/browser"
	"github.com/offstage-dev/offstage/internal/browser/chromium"
	"github.com/offstage-dev/offstage/internal/browser/devtools"
	"github.com/offstage-dev/offstage/internal/browser/profile"
	"github.com/offstage-dev/offstage/protocol"
)

// The labels by which a broker finds what it made. They are stored, so they must not change.
const (
	OwnerLabel   = "offstage.dev/owner"
	SurfaceLabel = "offstage.dev/surface"
	ProfileLabel = "offstage.dev/profile"
)

// Name names a surface's container. One with a profile is named after that, so
// that the engine itself refuses a second browser on it.
func Name(owner string, s browser.Surface) string {
	if s.Profile != "" {
		return VolumeName(owner, s.Profile)
	}
	return owner + "-" + s.ID
}

// VolumeName names a profile's volume.
func VolumeName(owner, name string) string { return owner + "-" + profile.Key(name) }

// Env tells the image's entry point what to start. Another image is free to ignore it.
func Env(s browser.Surface, args []string) map[string]string {
	env := map[string]string{"OFFSTAGE_BROWSER_FLAGS": strings.Join(slices.Concat(chromium.Automated(s.Headless), args), "\n")}
	if s.Headless {
		env["OFFSTAGE_HEADLESS"] = "1"
	}
	return env
}

// ErrNoCopy refuses a copy of a profile.
var ErrNoCopy = protocol.Errorf(protocol.Unsupported, "a profile in a volume cannot be copied; lease it without --copy")

// Unmade are the surfaces whose starts failed with nothing made. Their stops need no
// engine, so one that is down does not fill the cap and leave requests to queue unaware.
type Unmade struct{ ids sync.Map }

// Add records one.
func (u *Unmade) Add(s browser.Surface) { u.ids.Store(s.ID, true) }

// Take forgets one, and says whether it was there.
func (u *Unmade) Take(s browser.Surface) bool {
	_, found := u.ids.LoadAndDelete(s.ID)
	return found
}

// Lingering outlasts ctx a while, for a request that makes something. If that
// were abandoned, the thing might appear after the Stop that was to remove it.
func Lingering(ctx context.Context) (context.Context, context.CancelFunc) {
	lingering, cancel := context.WithCancel(context.WithoutCancel(ctx))
	stop := context.AfterFunc(ctx, func() { Pause(lingering, 10*time.Second); cancel() })
	return lingering, func() { stop(); cancel() }
}

// AwaitBrowser returns once a browser answers and has a tab, or with the cause
// of ctx's end. A forwarded port accepts connections before that.
func AwaitBrowser(ctx context.Context, endpoint string) error {
	var last error
	for {
		asking, cancel := context.WithTimeout(ctx, 15*time.Second)
		err := devtools.With(asking, endpoint, (*devtools.Conn).Check)
		if cancel(); err == nil {
			return nil
		}
		if last == nil || ctx.Err() == nil {
			last = err
		}
		if !Pause(ctx, 25*time.Millisecond) {
			if cause := context.Cause(ctx); !errors.Is(cause, browser.ErrLate) {
				return cause
			}
			return fmt.Errorf("%w: %w", browser.ErrLate, last)
		}
	}
}

// Quit closes a browser as its user would, then gives ended a while to see its
// container go. Whatever comes of it, the engine's own stop follows.
func Quit(ctx context.Context, s browser.Surface, ended func(context.Context)) {
	patience := 20 * time.Second
	if s.Profile == "" {
		patience = 2 * time.Second // it has nothing to write out
	}
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	if devtools.With(ctx, s.Endpoint, (*devtools.Conn).Quit) == nil {
		// Some images start their browser again instead.
		ctx, cancel := context.WithTimeout(ctx, 5*time.Second)
		defer cancel()
		ended(ctx)
	}
}

// Pause waits, and says whether ctx outlasted that.
func Pause(ctx context.Context, d time.Duration) bool {
	select {
	case <-ctx.Done():
	case <-time.After(d):
	}
	return ctx.Err() == nil
}

// LastWords shortens a container's output to its end, on one line.
func LastWords(output string) string {
	words := strings.Join(strings.Fields(output), " ")
	return strings.ToValidUTF8(words[max(0, len(words)-1024):], "")
}

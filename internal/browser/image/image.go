// Package image holds the code that the docker and kubernetes allocators share, and their conventions with the browser
// image in deploy/browser.
package image

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"strings"
	"sync"
	"time"

	"github.com/offstage-dev/offstage/internal/browser"
	"github.com/offstage-dev/offstage/internal/browser/chromium"
	"github.com/offstage-dev/offstage/internal/browser/devtools"
	"github.com/offstage-dev/offstage/internal/browser/profile"
	"github.com/offstage-dev/offstage/internal/browser/spec"
	"github.com/offstage-dev/offstage/protocol"
)

// A broker uses these labels to find the containers and volumes that it created. They are stored, so they must not
// change.
const (
	OwnerLabel   = "offstage.dev/owner"
	SurfaceLabel = "offstage.dev/surface"
	ProfileLabel = "offstage.dev/profile"
)

// Name returns the name of a browser's container. A browser with a profile is named after the profile, so that the
// engine itself refuses to start a second browser on the same profile.
func Name(owner string, s browser.Surface) string {
	if s.Profile != "" {
		return VolumeName(owner, s.Profile)
	}
	return owner + "-" + s.ID
}

// VolumeName returns the name of a profile's volume.
func VolumeName(owner, name string) string { return owner + "-" + profile.Key(name) }

// Env returns the variables that tell the image's entry point how to start the browser. Other images may ignore them.
func Env(s browser.Surface, catalog spec.Catalog) map[string]string {
	env := chromium.Variables(s.Spec)
	env[PasswordVariable] = rand.Text()
	env["OFFSTAGE_BROWSER_FLAGS"] = strings.Join(chromium.Automated(s.Options, catalog.ArgsFor(s.Options)), "\n")
	if s.Profile != "" {
		env["OFFSTAGE_KEEP_SESSION_COOKIES"] = "1"
	}
	if s.Screen != "" {
		env["OFFSTAGE_SCREEN"] = s.Screen
	}
	if s.Headless {
		env["OFFSTAGE_HEADLESS"] = "1"
	}
	return env
}

// ErrNoCopy is the error for a request to copy a profile, which the container allocators do not support.
var ErrNoCopy = protocol.Errorf(protocol.Unsupported, "a profile in a volume cannot be copied; lease it without --copy")

// NotCreated is the set of browsers whose Start failed before it created anything. Stop succeeds for them without
// contacting the engine. Otherwise, while the engine is down, failed starts would use up the browser limit, and later
// requests would queue instead of getting an error.
type NotCreated struct{ ids sync.Map }

// Add adds s to the set.
func (u *NotCreated) Add(s browser.Surface) { u.ids.Store(s.ID, true) }

// Take removes s from the set, and reports whether it was present.
func (u *NotCreated) Take(s browser.Surface) bool {
	_, found := u.ids.LoadAndDelete(s.ID)
	return found
}

// WithGracePeriod returns a context that is cancelled ten seconds after ctx is. It is for requests that create
// something. If such a request were abandoned at once, the object might appear after the Stop that should have removed
// it.
func WithGracePeriod(ctx context.Context) (context.Context, context.CancelFunc) {
	extended, cancel := context.WithCancel(context.WithoutCancel(ctx))
	stop := context.AfterFunc(ctx, func() { Pause(extended, 10*time.Second); cancel() })
	return extended, func() { stop(); cancel() }
}

// AwaitBrowser polls until the browser at endpoint responds and has a tab. If ctx ends first, it returns the cause.
// Connecting is not a sufficient test, because a forwarded port accepts connections before the browser is ready.
func AwaitBrowser(ctx context.Context, endpoint string) error {
	var last error
	for {
		attemptCtx, cancel := context.WithTimeout(ctx, 15*time.Second)
		err := devtools.With(attemptCtx, endpoint, (*devtools.Conn).Check)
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

// Quit closes a browser as a user would, and then calls ended, which should wait for the container to exit, with a
// short timeout. Quit reports no error, because the caller always stops the container through the engine afterwards.
func Quit(ctx context.Context, s browser.Surface, ended func(context.Context)) {
	timeout := 20 * time.Second
	if s.Profile == "" {
		timeout = 2 * time.Second // a throwaway has no profile to save
	}
	ctx, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	if devtools.With(ctx, s.Endpoint, (*devtools.Conn).Quit) == nil {
		// Some images restart their browser instead of exiting, so do not wait long.
		ctx, cancel := context.WithTimeout(ctx, 5*time.Second)
		defer cancel()
		ended(ctx)
	}
}

// Pause sleeps for d or until ctx ends, and reports whether ctx is still active.
func Pause(ctx context.Context, d time.Duration) bool {
	select {
	case <-ctx.Done():
	case <-time.After(d):
	}
	return ctx.Err() == nil
}

// OutputTail returns the end of a container's output, as a single line.
func OutputTail(output string) string {
	words := strings.Join(strings.Fields(output), " ")
	return strings.ToValidUTF8(words[max(0, len(words)-1024):], "")
}

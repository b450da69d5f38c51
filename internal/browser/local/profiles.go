package local

import (
	"context"
	"fmt"
	"time"

	"github.com/offstage-dev/offstage/internal/browser"
	"github.com/offstage-dev/offstage/internal/browser/devtools/channel"
	"github.com/offstage-dev/offstage/internal/browser/profile"
	"github.com/offstage-dev/offstage/internal/browser/spec"
	"github.com/offstage-dev/offstage/protocol"
)

// cookieTimeout is how long a profile's running browser has to return its cookies.
const cookieTimeout = 15 * time.Second

// CookieAccess reads and adds the cookies and localStorage of running browsers, and makes them write both to disk. It is an
// interface because that takes HTTP, which this package must not link.
type CookieAccess interface {
	Cookies(ctx context.Context, endpoint string) ([]channel.Params, error)
	SetCookies(ctx context.Context, endpoint string, cookies []channel.Params) error
	SaveCookies(context.Context, browser.Surface) error
	// SaveStorage returns once every site's localStorage is on disk.
	SaveStorage(ctx context.Context, endpoint string) error
	// OpenStorage returns the localStorage of the sites in the tabs that answer, and an error if some do not.
	OpenStorage(ctx context.Context, endpoint string) (map[string]string, error)
	SetStorage(ctx context.Context, endpoint string, sites map[string]string) error
}

// copyProfile copies a profile's files. If the profile's browser is running, copyProfile also returns what the
// caller must set in the new browser.
func (a *Allocator) copyProfile(ctx context.Context, name, to string) (held unsaved, err error) {
	unlock, err := a.lockProfile(ctx, name)
	if err != nil {
		return held, err
	}
	defer unlock()
	if !a.profiles.Has(name) {
		return held, protocol.Errorf(protocol.BadRequest, "there is no profile %q to copy; offstage profile ls lists them", name)
	}
	endpoint := a.endpointOf(name)
	if err = a.profiles.Copy(ctx, name, to, endpoint != ""); err == nil && endpoint != "" {
		ctx, cancel := context.WithTimeout(ctx, cookieTimeout)
		defer cancel()
		held, err = a.engine(profile.EngineOf(to)).completeCopy(ctx, endpoint, to)
	}
	if profile.IsLocked(err) {
		return held, fmt.Errorf("cannot copy profile %q while the browser that you are logging in with has its files locked; close that browser first: %w", name, err)
	} else if err != nil {
		return held, fmt.Errorf("cannot copy profile %q: %w", name, err)
	}
	return held, nil
}

// endpointOf returns the endpoint of the browser that is running on a profile, or "" if there is none.
func (a *Allocator) endpointOf(name string) (endpoint string) {
	a.change(func() {
		for _, in := range a.running {
			if in.Profile == name && in.shim != nil && !hasEnded(in.shim.Done()) {
				endpoint = in.Endpoint
			}
		}
	})
	return endpoint
}

func hasEnded(done <-chan struct{}) bool {
	select {
	case <-done:
		return true
	default:
		return false
	}
}

// ListProfiles implements [browser.Profiles].
func (a *Allocator) ListProfiles(context.Context) ([]protocol.Profile, error) {
	return a.profiles.List()
}

// MarkUsed implements [browser.UseMarker].
func (a *Allocator) MarkUsed(name string) { a.profiles.MarkUsed(name, time.Now()) }

// RemoveProfile erases a profile. If the profile is being copied, RemoveProfile waits for the copy to finish.
func (a *Allocator) RemoveProfile(ctx context.Context, name string) (bool, error) {
	unlock, err := a.lockProfile(ctx, name)
	if err != nil {
		return false, err
	}
	defer unlock()
	return a.profiles.Remove(name)
}

// RenameProfile implements [browser.Renamer].
func (a *Allocator) RenameProfile(ctx context.Context, from, to string) error {
	for _, name := range []string{min(from, to), max(from, to)} {
		unlock, err := a.lockProfile(ctx, name)
		if err != nil {
			return err
		}
		defer unlock()
	}
	return a.profiles.Rename(from, to)
}

// LoginCommand implements [browser.Loginer].
func (a *Allocator) LoginCommand(ctx context.Context, name string, engine *spec.Engine) ([]string, error) {
	if engine == nil {
		engine = new(profile.EngineOf(a.profiles.Dir(name)))
	} else if err := a.checkEngine(name, *engine); err != nil {
		return nil, err
	}
	return a.engine(*engine).login(ctx, name)
}

// checkEngine returns an error if the named profile exists, and belongs to another engine.
func (a *Allocator) checkEngine(name string, engine spec.Engine) error {
	if owner := profile.EngineOf(a.profiles.Dir(name)); name != "" && a.profiles.Has(name) && owner != engine {
		return spec.WrongEngine(name, owner)
	}
	return nil
}

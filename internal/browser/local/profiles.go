package local

import (
	"context"
	"fmt"
	"time"

	"github.com/offstage-dev/offstage/internal/browser/chromium"
	"github.com/offstage-dev/offstage/internal/browser/devtools"
	"github.com/offstage-dev/offstage/protocol"
)

// cookiePatience is how long a live profile's browser has to hand over its cookies.
const cookiePatience = 15 * time.Second

// copyProfile copies a profile's files. If its browser is running, it returns the cookies to add.
func (a *Allocator) copyProfile(ctx context.Context, name, to string) (cookies devtools.Cookies, err error) {
	unlock, err := a.lockProfile(ctx, name)
	if err != nil {
		return nil, err
	}
	defer unlock()
	if !a.shelf.Has(name) {
		return nil, protocol.Errorf(protocol.BadRequest, "there is no profile %q to copy; offstage profile ls lists them", name)
	}
	var endpoint string
	a.change(func() {
		for _, in := range a.running {
			if in.Profile == name && in.shim != nil && !hasEnded(in.shim.Done()) {
				endpoint = in.Endpoint
			}
		}
	})
	if endpoint != "" {
		asking, cancel := context.WithTimeout(ctx, cookiePatience)
		defer cancel()
		err = devtools.With(asking, endpoint, func(c *devtools.Conn, ctx context.Context) (err error) {
			cookies, err = c.Cookies(ctx)
			return err
		})
	}
	if err == nil {
		err = a.shelf.Copy(ctx, name, to, endpoint != "")
	}
	if err != nil {
		return nil, fmt.Errorf("cannot copy profile %q: %w", name, err)
	}
	return cookies, nil
}

func hasEnded(done <-chan struct{}) bool {
	select {
	case <-done:
		return true
	default:
		return false
	}
}

// ListProfiles makes the Allocator a [browser.Profiles], with RemoveProfile.
func (a *Allocator) ListProfiles(context.Context) ([]protocol.Profile, error) { return a.shelf.List() }

// RemoveProfile erases a profile, once any copy of it has been made.
func (a *Allocator) RemoveProfile(ctx context.Context, name string) (bool, error) {
	unlock, err := a.lockProfile(ctx, name)
	if err != nil {
		return false, err
	}
	defer unlock()
	return a.shelf.Remove(name)
}

// RenameProfile makes the Allocator a [browser.Renamer].
func (a *Allocator) RenameProfile(ctx context.Context, from, to string) error {
	for _, name := range []string{min(from, to), max(from, to)} {
		unlock, err := a.lockProfile(ctx, name)
		if err != nil {
			return err
		}
		defer unlock()
	}
	return a.shelf.Rename(from, to)
}

// LoginCommand makes the Allocator a [browser.Loginer].
func (a *Allocator) LoginCommand(name string) ([]string, error) {
	path, err := chromium.Find(a.opts.Path)
	if err != nil {
		return nil, err
	}
	dir, err := a.shelf.Open(name)
	return append([]string{path, "--user-data-dir=" + dir}, a.flags(chromium.Common())...), err
}

// Package local is the allocator that starts browsers on this machine, each
// under a shim, and a headed one on a desktop of its own.
package local

import (
	"cmp"
	"context"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"runtime"
	"sync"
	"time"

	"github.com/offstage-dev/offstage/internal/browser"
	"github.com/offstage-dev/offstage/internal/browser/profile"
	"github.com/offstage-dev/offstage/internal/browser/spec"
	"github.com/offstage-dev/offstage/internal/desktop"
	"github.com/offstage-dev/offstage/internal/shim"
	"github.com/offstage-dev/offstage/internal/shim/control"
	"github.com/offstage-dev/offstage/internal/system/home"
	"github.com/offstage-dev/offstage/internal/system/proc"
)

// stopTimeout is how long a shim has to close its browser and exit before both are killed.
const stopTimeout = closeTimeout + 5*proc.Grace

// Options are the allocator's settings.
type Options struct {
	Paths    home.Paths
	Path     string // the browser, or "" to look for one
	Catalog  spec.Catalog
	XvfbPath string
	Prefix   string // the prefix of its desktops' names
	IdleTTL  time.Duration
	Cookies  CookieAccess
	// FirefoxPath is like Path, which is only for Chromium.
	FirefoxPath string
}

// Allocator is a [browser.Allocator].
type Allocator struct {
	opts     Options
	host     browser.Host
	profiles profile.Store
	desktops *desktop.Pool

	mu      sync.Mutex
	running map[string]*instance // by browser ID, from before the launch until cleanup has finished
	busy    map[string]chan struct{}
	// silent counts the shims that have not answered since adoption, and adopted lists the desktops that were found then.
	silent  int
	adopted []desktop.Found
	closed  bool
	// sandboxed is the installed browser that last started, if those before it had no usable sandbox.
	sandboxed string
}

// instance is one browser. Its fields are guarded by the Allocator's mutex.
type instance struct {
	browser.Surface
	desktop string
	shim    *control.Shim
	quiet   bool // do not call Host.Died when the browser ends
	// onDesktop is set during a start, once the desktop is ready.
	onDesktop bool
	// described is set if the shim was silent at adoption. It is closed once the shim has answered or ended.
	described chan struct{}
}

// Open adopts the browsers that an earlier broker left.
func Open(opts Options, host browser.Host) (*Allocator, error) {
	a := &Allocator{
		opts: opts, host: host, profiles: profile.Store(filepath.Join(opts.Paths.Data, "profiles")),
		running: map[string]*instance{}, busy: map[string]chan struct{}{},
	}
	if err := a.adoptAll(); err != nil {
		return nil, err
	}
	a.undoSaves()
	for _, s := range host.Known {
		if a.find(s.ID) == nil {
			host.Died(s.ID, errors.New("it ended while no broker ran"))
		}
	}
	return a, nil
}

func (a *Allocator) shims() shim.Registry { return shim.RegistryOf(a.opts.Paths, shim.Browsers) }

func (a *Allocator) scratchOf(surface string) scratch {
	return scratch(filepath.Join(a.opts.Paths.State, "browsers", surface))
}

func (a *Allocator) change(apply func()) {
	a.mu.Lock()
	defer a.mu.Unlock()
	apply()
}

// find returns a copy of the instance with the given ID, or nil.
func (a *Allocator) find(surface string) *instance {
	a.mu.Lock()
	defer a.mu.Unlock()
	if in := a.running[surface]; in != nil {
		return new(*in)
	}
	return nil
}

func (a *Allocator) hasDesktop(name string) bool {
	for _, in := range a.running {
		if in.desktop == name {
			return true
		}
	}
	return false
}

func (a *Allocator) watch(surface string, s *control.Shim) {
	<-s.Done()
	if in := a.find(surface); in != nil && !in.quiet {
		a.host.Died(surface, s.Cause())
	}
}

// lockProfile locks the named profile, so that starting, stopping and copying it never overlap. It does nothing if name
// is "".
func (a *Allocator) lockProfile(ctx context.Context, name string) (unlock func(), err error) {
	for name != "" {
		var other chan struct{}
		ours := make(chan struct{})
		a.change(func() {
			if other = a.busy[name]; other == nil {
				a.busy[name] = ours
			}
		})
		if other == nil {
			return func() { a.change(func() { delete(a.busy, name) }); close(ours) }, nil
		}
		select {
		case <-other:
		case <-ctx.Done():
			return nil, ctx.Err()
		}
	}
	return func() {}, nil
}

// Stop closes a browser, and removes its desktop and all of its files except its profile.
func (a *Allocator) Stop(ctx context.Context, s browser.Surface) error {
	unlock, err := a.lockProfile(ctx, s.Profile)
	if err != nil {
		return err
	}
	defer unlock()
	return a.stop(ctx, s.ID)
}

func (a *Allocator) stop(ctx context.Context, surface string) error {
	var in instance
	a.change(func() {
		if running := a.running[surface]; running != nil {
			running.quiet, in = true, *running
		}
	})
	if in.shim != nil {
		a.desktops.Continue(in.desktop) // a browser cannot save its profile and close while its X server is frozen
		if err := in.shim.End(ctx, "Browser1.Stop", stopTimeout); err != nil {
			return err
		}
	}
	if in.described != nil {
		<-in.described
		in = *cmp.Or(a.find(surface), &in)
	}
	if err := a.scratchOf(surface).clear(ctx); err != nil {
		return err
	}
	if in.desktop != "" {
		if err := a.desktops.Remove(ctx, in.desktop); err != nil {
			return err
		}
	}
	a.change(func() { delete(a.running, surface) })
	return nil
}

// List returns the allocator's browsers, including those that have died but have not been cleaned up yet.
func (a *Allocator) List(context.Context) ([]browser.Surface, error) {
	entries, err := os.ReadDir(string(a.scratchOf("")))
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, err
	}
	a.mu.Lock()
	defer a.mu.Unlock()
	var all []browser.Surface
	for _, in := range a.running {
		all = append(all, in.Surface)
	}
	for _, entry := range entries {
		if a.running[entry.Name()] == nil {
			all = append(all, browser.Surface{ID: entry.Name()})
		}
	}
	return all, nil
}

// Frozen implements [browser.Checker].
func (a *Allocator) Frozen(surface string) error {
	in := a.find(surface)
	if in == nil || in.shim == nil {
		return nil
	}
	return cmp.Or(in.shim.Frozen(), a.desktops.Frozen(in.desktop))
}

// Keep implements [browser.Keeper].
func (a *Allocator) Keep(surface string, holders []proc.ID, until time.Time) {
	if in := a.find(surface); in != nil && in.shim != nil {
		in.shim.Keep(control.Tenants{Holders: holders, Until: until})
	}
}

// Close disconnects from the browsers and their desktops, and leaves them running.
func (a *Allocator) Close() {
	a.change(func() {
		a.closed = true
		for _, in := range a.running {
			if in.quiet = true; in.shim != nil {
				in.shim.Close()
			}
		}
	})
	a.desktops.Close()
}

// DesktopOf implements [browser.Shower]. Only Chromium lets a viewer into its tabs beside the holder.
func (a *Allocator) DesktopOf(s browser.Surface) (browser.Screens, string) {
	if in := a.find(s.ID); in != nil && in.desktop != "" && s.Engine != spec.Chromium {
		return a.desktops, in.desktop
	}
	return nil, ""
}

// HasOwnClipboard is true for a headless browser, which keeps its clipboard in memory, and for a headed one on Linux,
// which has its own X server. Windows shares one clipboard among its desktops.
func (*Allocator) HasOwnClipboard(s browser.Surface) bool {
	return s.Headless || runtime.GOOS == "linux"
}

// Package local is the allocator that starts browsers on this machine, each
// under a shim, and a headed one on a desktop of its own.
package local

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"sync"
	"time"

	"github.com/offstage-dev/offstage/internal/browser"
	"github.com/offstage-dev/offstage/internal/browser/profile"
	"github.com/offstage-dev/offstage/internal/desktop"
	"github.com/offstage-dev/offstage/internal/home"
	"github.com/offstage-dev/offstage/internal/proc"
	"github.com/offstage-dev/offstage/internal/shim/control"
)

// Options are the allocator's settings.
type Options struct {
	Paths    home.Paths
	Path     string   // the browser, or "" to look for one
	Args     []string // more flags for it
	XvfbPath string
	Prefix   string // of its desktops' names
	IdleTTL  time.Duration
}

// Allocator is a [browser.Allocator].
type Allocator struct {
	opts     Options
	host     browser.Host
	shelf    profile.Shelf
	desktops *desktop.Pool

	mu      sync.Mutex
	running map[string]*instance // by surface, from before its launch until it has been cleared away
	busy    map[string]chan struct{}
}

// instance is one browser. Its fields are guarded by the Allocator's mutex.
type instance struct {
	browser.Surface
	desktop string
	shim    *control.Shim
	quiet   bool // its end is no news
}

// Open adopts the browsers that an earlier broker left.
func Open(opts Options, host browser.Host) (*Allocator, error) {
	a := &Allocator{
		opts: opts, host: host, shelf: profile.Shelf(filepath.Join(opts.Paths.Data, "profiles")),
		running: map[string]*instance{}, busy: map[string]chan struct{}{},
	}
	shims, err := control.Adopt(a.shimsDir())
	if err != nil {
		return nil, err
	}
	for _, s := range shims {
		a.adopt(s)
	}
	pool := desktop.Options{Dir: filepath.Join(opts.Paths.Runtime, "browser-desktops"), XvfbPath: opts.XvfbPath}
	for _, in := range a.running {
		if in.desktop != "" {
			pool.Names = append(pool.Names, in.desktop)
		}
	}
	var found []desktop.Found
	if a.desktops, found, err = desktop.Open(pool); err != nil {
		return nil, err
	}
	for _, f := range found {
		if !a.hasDesktop(f.Name) {
			_ = a.desktops.Remove(context.Background(), f.Name)
		}
	}
	for _, s := range host.Known {
		if a.find(s.ID) == nil {
			host.Died(s.ID, errors.New("it ended while no broker ran"))
		}
	}
	return a, nil
}

func (a *Allocator) shimsDir() string { return filepath.Join(a.opts.Paths.Runtime, "browser-shims") }

func (a *Allocator) scratchOf(surface string) scratch {
	return scratch(filepath.Join(a.opts.Paths.State, "browsers", surface))
}

func (a *Allocator) adopt(s *control.Shim) {
	described, err := control.Call[Description](context.Background(), s, "Browser1.Describe", control.None{})
	if err != nil || described.Surface.ID == "" {
		s.Close() // it was never given a browser, and ends by itself
		return
	}
	in := &instance{Surface: described.Surface, desktop: described.Desktop, shim: s}
	a.change(func() { a.running[in.ID] = in })
	go a.watch(in.ID, s)
}

func (a *Allocator) change(apply func()) {
	a.mu.Lock()
	defer a.mu.Unlock()
	apply()
}

// find returns a copy of what is known of a surface, or nil.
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

// lockProfile keeps a profile's start, stop and copying apart.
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

// Stop closes a browser, and clears away all that it had but its profile.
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
		_, _ = control.Call[control.None](ctx, in.shim, "Browser1.Stop", control.None{})
		select {
		case <-in.shim.Done():
		case <-ctx.Done():
			return fmt.Errorf("its shim, process %d, has not ended: %w", in.shim.ID.PID, ctx.Err())
		}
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

// List includes a browser that has died but has yet to be cleared away.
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

// Keep makes the Allocator a [browser.Keeper].
func (a *Allocator) Keep(surface string, holders []proc.ID, until time.Time) {
	if in := a.find(surface); in != nil && in.shim != nil {
		in.shim.Keep(control.Tenants{Holders: holders, Until: until})
	}
}

// Close lets go of the browsers and their desktops.
func (a *Allocator) Close() {
	a.change(func() {
		for _, in := range a.running {
			if in.quiet = true; in.shim != nil {
				in.shim.Close()
			}
		}
	})
	a.desktops.Close()
}

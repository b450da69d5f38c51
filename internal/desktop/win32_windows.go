package desktop

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/offstage-dev/offstage/internal/shim"
	"github.com/offstage-dev/offstage/internal/system/proc"
)

// Scrubs is false, because a Win32 desktop cannot be reset, and any of the user's programs may open a window on
// it at any time.
const Scrubs = false

// Roles are the shims that desktops need.
var Roles = shim.Roles{pictureRole: paint}

// pollInterval is how often a dirty desktop's windows are counted.
const pollInterval = 250 * time.Millisecond

// win32Kind holds Win32 desktops. The Desktop Window Manager (DWM) never frees all of the resources that a
// desktop uses, so each desktop is created once and held until the process exits.
type win32Kind struct {
	station station

	mu     sync.Mutex
	held   map[string]handle
	claims map[string]func() // by desktop name, the function that releases the claim on it
}

// openKinds opens those of opts.Names that already exist. They are desktops of an earlier broker that are still in
// use.
func openKinds(opts Options) ([]kind, []Found, error) {
	k := &win32Kind{station: system, held: map[string]handle{}, claims: map[string]func(){}}
	var found []Found
	for _, name := range opts.Names {
		if _, err := k.hold(name, k.station.Open); err == nil {
			found = append(found, Found{Name: name})
		}
	}
	return []kind{k}, found, nil
}

// Accepts takes the requests that name no kind.
func (*win32Kind) Accepts(spec Spec) bool { return spec.Kind == "" }

func (k *win32Kind) Has(name string) bool {
	k.mu.Lock()
	defer k.mu.Unlock()
	_, ok := k.held[name]
	return ok
}

// hold returns the pool's handle on a desktop. If it has none yet, hold claims the name and calls get.
func (k *win32Kind) hold(name string, get func(string) (handle, error)) (handle, error) {
	k.mu.Lock()
	defer k.mu.Unlock()
	if k.claims == nil {
		return nil, errClosed
	}
	if held, ok := k.held[name]; ok {
		return held, nil
	}
	release, err := k.station.Claim(name)
	if err != nil {
		return nil, err
	}
	held, err := get(name)
	if err != nil {
		release()
		return nil, err
	}
	k.held[name], k.claims[name] = held, release
	return held, nil
}

// Prepare creates a desktop unless the pool already has it, and fails with ErrDirty if it has windows. It
// returns no variables, because a program is started on a desktop by name. The Spec is ignored: every desktop
// has the size of the user's screen, and a window manager.
func (k *win32Kind) Prepare(_ context.Context, name string, _ Spec) (map[string]string, error) {
	if _, err := k.hold(name, k.station.Create); err != nil {
		return nil, err
	}
	if len(k.owners(name)) > 0 {
		return nil, ErrDirty
	}
	return nil, nil
}

// owners returns the owner's pid for each window on a desktop, or nil if the pool does not hold the desktop.
func (k *win32Kind) owners(name string) []int {
	k.mu.Lock()
	held, ok := k.held[name]
	k.mu.Unlock()
	if !ok {
		return nil
	}
	return held.Owners()
}

func (k *win32Kind) Windows(_ context.Context, name string) (int, error) {
	return len(k.owners(name)), nil
}

func (k *win32Kind) AwaitEmpty(ctx context.Context, name string) error {
	for len(k.owners(name)) > 0 {
		select {
		case <-time.After(pollInterval):
		case <-ctx.Done():
			return ctx.Err()
		}
	}
	return nil
}

// Clear returns an error that names the programs with windows on a desktop, if there are any. It does not end
// them, because they do not belong to offstage.
func (k *win32Kind) Clear(_ context.Context, name string) error {
	var programs []string
	for _, pid := range slices.Compact(slices.Sorted(slices.Values(k.owners(name)))) {
		programs = append(programs, describe(pid))
	}
	if len(programs) == 0 {
		return nil
	}
	return fmt.Errorf("desktop %s has windows of %s, which offstage does not end; end each with: taskkill /f /pid PID", name, strings.Join(programs, ", "))
}

func describe(pid int) string {
	p, err := proc.Open(pid)
	if err != nil {
		return fmt.Sprint("pid ", pid)
	}
	defer p.Close()
	return fmt.Sprintf("%s (pid %d)", p.Name(), pid)
}

// Remove does nothing. The pool keeps the desktop so that it need not be created again.
func (*win32Kind) Remove(context.Context, string) error { return nil }

// Close releases the desktops' names, so that the next broker can claim them. The handles stay open until the
// process exits.
func (k *win32Kind) Close() {
	k.mu.Lock()
	defer k.mu.Unlock()
	for _, release := range k.claims {
		release()
	}
	k.claims = nil
}

// Retire calls Close. An empty desktop is destroyed when this process exits, and any other desktop once it is
// empty. Retire returns a message for the user about each desktop that still has windows. It ignores force,
// because Windows cannot disconnect a program from a desktop.
func (k *win32Kind) Retire(ctx context.Context, _ bool) (remaining []string) {
	k.Close()
	k.mu.Lock()
	names := slices.Sorted(maps.Keys(k.held))
	k.mu.Unlock()
	for _, name := range names {
		if err := k.Clear(ctx, name); err != nil {
			remaining = append(remaining, err.Error())
		}
	}
	return remaining
}

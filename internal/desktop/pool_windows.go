package desktop

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/offstage-dev/offstage/internal/proc"
	"github.com/offstage-dev/offstage/internal/shim"
)

// Scrubs is false: a Win32 desktop cannot be reset, and any of the user's programs may put a window on it at any time.
const Scrubs = false

// Roles are the shims that desktops need.
var Roles = shim.Roles{pictureRole: paint}

// lookEvery is how often a dirty desktop's windows are counted.
const lookEvery = 250 * time.Millisecond

// Pool is a broker's desktops. DWM never frees all that a desktop costs it, so
// each is made once and held until the process ends. It is safe for concurrent use.
type Pool struct {
	station station

	mu     sync.Mutex
	held   map[string]handle
	claims map[string]func() // each gives up the claim to a name
}

// Open takes hold of those of the named desktops that exist: an earlier broker's, still in use.
func Open(opts Options) (*Pool, []Found, error) {
	p := &Pool{station: system, held: map[string]handle{}, claims: map[string]func(){}}
	var found []Found
	for _, name := range opts.Names {
		if _, err := p.hold(name, p.station.Open); err == nil {
			found = append(found, Found{Name: name})
		}
	}
	return p, found, nil
}

// hold returns the pool's handle on a desktop, and gets one first if need be.
func (p *Pool) hold(name string, get func(string) (handle, error)) (handle, error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.claims == nil {
		return nil, errors.New("the desktops have been put away")
	}
	if held, ok := p.held[name]; ok {
		return held, nil
	}
	release, err := p.station.Claim(name)
	if err != nil {
		return nil, err
	}
	held, err := get(name)
	if err != nil {
		release()
		return nil, err
	}
	p.held[name], p.claims[name] = held, release
	return held, nil
}

// Prepare makes a desktop unless the pool has it, and fails with ErrDirty if it
// has windows. A program is put on it by name, so there are no variables. Every
// desktop has the size of the user's screen and a window manager, whatever the Spec.
func (p *Pool) Prepare(_ context.Context, name string, _ Spec) (map[string]string, error) {
	if _, err := p.hold(name, p.station.Create); err != nil {
		return nil, err
	}
	if len(p.owners(name)) > 0 {
		return nil, ErrDirty
	}
	return nil, nil
}

// owners has a pid for each window on a desktop. One that the pool lacks has none.
func (p *Pool) owners(name string) []int {
	p.mu.Lock()
	held, ok := p.held[name]
	p.mu.Unlock()
	if !ok {
		return nil
	}
	return held.Owners()
}

// Keep has nothing to do: Windows keeps a desktop for as long as anything uses it.
func (*Pool) Keep(string, []proc.ID, time.Time) {}

// Windows counts a desktop's top-level windows, visible or not.
func (p *Pool) Windows(_ context.Context, name string) (int, error) { return len(p.owners(name)), nil }

// AwaitEmpty blocks until a desktop has no windows.
func (p *Pool) AwaitEmpty(ctx context.Context, name string) error {
	for len(p.owners(name)) > 0 {
		select {
		case <-time.After(lookEvery):
		case <-ctx.Done():
			return ctx.Err()
		}
	}
	return nil
}

// Clear names the programs that have windows on a desktop. They are not ours to end.
func (p *Pool) Clear(_ context.Context, name string) error {
	var programs []string
	for _, pid := range slices.Compact(slices.Sorted(slices.Values(p.owners(name)))) {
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

// Remove keeps the desktop, so that it need not be made again.
func (*Pool) Remove(context.Context, string) error { return nil }

// Close leaves the desktops' names to the next broker. Their handles go with the process.
func (p *Pool) Close() {
	p.mu.Lock()
	defer p.mu.Unlock()
	for _, release := range p.claims {
		release()
	}
	p.claims = nil
}

// Retire is Close: an empty desktop ends with the process, and any other once it is empty.
func (p *Pool) Retire(context.Context) { p.Close() }

package desktop

import (
	"context"
	"errors"
	"runtime"
	"slices"
	"sync"
	"time"

	"github.com/offstage-dev/offstage/internal/desktop/x11"
	"github.com/offstage-dev/offstage/internal/proc"
	"github.com/offstage-dev/offstage/internal/shim"
	"github.com/offstage-dev/offstage/internal/shim/control"
)

// Scrubs says that a desktop is reset between leases, and so stays clean until it is handed out.
const Scrubs = true

const longestTurn = 250 * time.Millisecond

// Roles are the shims that desktops need.
var Roles = shim.Roles{x11.Role: x11.Main}

// Pool is a broker's desktops: on Linux, each an X server under a shim. It is
// safe for concurrent use, but for one Prepare at a time to a name.
type Pool struct {
	opts      Options
	preparing sync.WaitGroup
	// turns keep a burst's desktops in order, so that scrubs for nobody do not slow the starts that were asked for first.
	turns chan struct{}

	mu      sync.Mutex
	shims   map[string]*control.Shim // nil once closed
	retired bool                     // no more may be prepared
}

// Open adopts the desktops that an earlier broker left.
func Open(opts Options) (*Pool, []Found, error) {
	p := &Pool{opts: opts, turns: make(chan struct{}, 2*runtime.GOMAXPROCS(0)), shims: map[string]*control.Shim{}}
	shims, err := control.Adopt(opts.Dir)
	var found []Found
	for _, s := range shims {
		order, err := control.Call[x11.Order](context.Background(), s, "Desktop1.Describe", control.None{})
		if err != nil || order.Name == "" || p.shim(order.Name) != nil {
			s.Close() // it ends by itself
			continue
		}
		p.add(order.Name, s)
		found = append(found, Found{Name: order.Name, Spec: Spec{Screen: order.Screen, WM: order.WM}})
	}
	return p, found, err
}

func (p *Pool) shim(name string) *control.Shim {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.shims[name]
}

func (p *Pool) add(name string, s *control.Shim) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.shims == nil {
		s.Close()
		return
	}
	p.shims[name] = s
	go func() {
		if <-s.Done(); p.forget(name, s) && p.opts.Lost != nil {
			p.opts.Lost(name, s.Cause())
		}
	}()
}

// forget says whether s was still the named desktop.
func (p *Pool) forget(name string, s *control.Shim) bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.shims[name] != s {
		return false
	}
	delete(p.shims, name)
	return true
}

// Prepare makes a desktop, or scrubs one that is empty, and returns the
// variables that put a program on it. It fails with ErrDirty if windows remain.
func (p *Pool) Prepare(ctx context.Context, name string, spec Spec) (map[string]string, error) {
	select {
	case p.turns <- struct{}{}:
		defer p.timeTurn()()
	case <-ctx.Done():
		return nil, ctx.Err()
	}
	p.mu.Lock()
	if p.retired {
		p.mu.Unlock()
		return nil, errors.New("the desktops have been put away")
	}
	p.preparing.Add(1)
	p.mu.Unlock()
	defer p.preparing.Done()

	order := x11.Order{Name: name, Screen: spec.Screen, WM: spec.WM, Xvfb: p.opts.XvfbPath}
	if p.opts.Slots {
		order.Slot = slices.Index(p.opts.Names, name) + 1
	}
	if s := p.shim(name); s != nil {
		env, err := prepare(ctx, s, order)
		if err == nil || errors.Is(err, ErrDirty) || errors.Is(err, context.Canceled) {
			return env, err
		}
		p.forget(name, s) // a fresh one may do better
		end(ctx, s)
	}
	s, err := control.Launch(ctx, x11.Role, p.opts.Dir)
	if err != nil {
		return nil, err
	}
	env, err := prepare(ctx, s, order)
	if err != nil {
		end(ctx, s)
		return nil, err
	}
	p.add(name, s)
	return env, nil
}

// timeTurn passes a turn on when it is over, or sooner should its desktop hang.
func (p *Pool) timeTurn() (over func()) {
	pass := sync.OnceFunc(func() { <-p.turns })
	overdue := time.AfterFunc(longestTurn, pass)
	return func() { overdue.Stop(); pass() }
}

func prepare(ctx context.Context, s *control.Shim, order x11.Order) (map[string]string, error) {
	result, err := control.Call[x11.Prepared](ctx, s, "Desktop1.Prepare", order)
	if result.Dirty {
		return nil, ErrDirty
	}
	return result.Env, err
}

// end ends a desktop whatever is on it, and waits a while for that.
func end(ctx context.Context, s *control.Shim) {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), 5*proc.Grace)
	defer cancel()
	_, _ = control.Call[control.None](ctx, s, "Desktop1.End", control.None{})
	select {
	case <-s.Done():
	case <-ctx.Done():
		s.Close()
	}
}

// call makes a call on a desktop. One that does not exist has no windows, and so gives the zero Result.
func call[Result any](ctx context.Context, p *Pool, name, method string) (result Result, err error) {
	if s := p.shim(name); s != nil {
		result, err = control.Call[Result](ctx, s, "Desktop1."+method, control.None{})
	}
	if errors.Is(err, control.ErrGone) {
		err = nil
	}
	return result, err
}

// Keep says whom a desktop must outlive if the broker vanishes. It does not block.
func (p *Pool) Keep(name string, holders []proc.ID, until time.Time) {
	if s := p.shim(name); s != nil {
		s.Keep(control.Tenants{Holders: holders, Until: until})
	}
}

// Windows counts a desktop's top-level windows, visible or not.
func (p *Pool) Windows(ctx context.Context, name string) (int, error) {
	return call[int](ctx, p, name, "Windows")
}

// AwaitEmpty blocks until a desktop has no windows.
func (p *Pool) AwaitEmpty(ctx context.Context, name string) error {
	_, err := call[control.None](ctx, p, name, "AwaitEmpty")
	return err
}

// Clear disconnects the programs that have windows on a desktop.
func (p *Pool) Clear(ctx context.Context, name string) error {
	_, err := call[control.None](ctx, p, name, "Clear")
	return err
}

// Remove ends a desktop.
func (p *Pool) Remove(ctx context.Context, name string) error {
	if s := p.shim(name); s != nil && p.forget(name, s) {
		end(ctx, s)
	}
	return nil
}

func (p *Pool) takeAll() map[string]*control.Shim {
	p.mu.Lock()
	defer p.mu.Unlock()
	shims := p.shims
	p.shims, p.retired = nil, true
	return shims
}

// Close lets go of the desktops, which run on for the next broker.
func (p *Pool) Close() {
	for _, s := range p.takeAll() {
		s.Close()
	}
}

// Retire ends the empty desktops, and leaves each of the others to end once it is empty.
func (p *Pool) Retire(ctx context.Context) {
	p.mu.Lock()
	p.retired = true
	p.mu.Unlock()
	prepared := make(chan struct{})
	go func() { p.preparing.Wait(); close(prepared) }()
	select {
	case <-prepared:
	case <-ctx.Done():
	}
	var retiring sync.WaitGroup
	for _, s := range p.takeAll() {
		retiring.Go(func() {
			if windows, err := control.Call[int](ctx, s, "Desktop1.Retire", control.None{}); err == nil && windows == 0 {
				end(ctx, s)
			}
			s.Close()
		})
	}
	retiring.Wait()
}

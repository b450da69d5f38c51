package desktop

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/offstage-dev/offstage/internal/desktop/sway"
	"github.com/offstage-dev/offstage/internal/desktop/x11"
	"github.com/offstage-dev/offstage/internal/shim"
	"github.com/offstage-dev/offstage/internal/shim/control"
	"github.com/offstage-dev/offstage/internal/system/proc"
)

// Scrubs is true because a desktop is reset between leases, and then stays clean until it is lent again.
const Scrubs = true

const (
	// A desktop that does not answer a check or a scrub within these timeouts is replaced. A slow desktop
	// therefore costs the time to start a new one, but does not make the request fail.
	checkTimeout, scrubTimeout = 3 * time.Second, 8 * time.Second
	// endTimeout is how long a desktop has to end before it is killed.
	endTimeout = 3 * proc.Grace
)

// Roles are the shims that desktops need.
var Roles = shim.Roles{x11.Role: x11.Main, sway.Role: sway.Main}

func openKinds(opts Options) ([]kind, []Found, error) {
	x, onX11, err := openX11(opts)
	w, onWayland, alsoErr := openWayland(opts)
	return []kind{x, w}, append(onX11, onWayland...), cmp.Or(err, alsoErr)
}

// shimKind is the part that X11 and Wayland desktops share. Each desktop is a server under a shim, which provides the
// service Desktop1.
type shimKind struct {
	opts Options
	role string
	// prepare calls a shim's Prepare.
	prepare func(context.Context, *control.Shim, order) (prepared, error)
	// sweep removes the files of shims that were killed.
	sweep func()

	mu    sync.Mutex
	shims map[string]*control.Shim // nil once closed
	adoption
}

// order describes the desktop that a shim is to prepare.
type order struct {
	Spec
	name  string
	early bool // the shim may answer before the desktop is ready
}

// prepared is the result of a shim's Prepare.
type prepared struct {
	Env             map[string]string
	Dirty, Starting bool
}

// Has reports whether the desktop has a shim, or may belong to a shim that has not answered yet.
func (k *shimKind) Has(name string) bool {
	k.mu.Lock()
	defer k.mu.Unlock()
	_, awaited := k.awaited[name]
	return awaited || k.shims[name] != nil
}

func (k *shimKind) shim(name string) *control.Shim {
	k.mu.Lock()
	defer k.mu.Unlock()
	return k.shims[name]
}

// add records s as the named desktop's shim, and watches for its exit. The caller must hold k.mu.
func (k *shimKind) add(name string, s *control.Shim) {
	if k.shims == nil {
		s.Close()
		return
	}
	k.shims[name] = s
	go func() {
		<-s.Done()
		lost := k.forget(name, s)
		k.sweep() // in case the shim was killed
		if lost && k.opts.Lost != nil {
			k.opts.Lost(name, s.Cause())
		}
		time.AfterFunc(proc.Grace, k.sweep) // its server may have been dying too
	}()
}

// forget removes the named desktop from the pool if s is still its shim, and reports whether it was.
func (k *shimKind) forget(name string, s *control.Shim) bool {
	k.mu.Lock()
	defer k.mu.Unlock()
	if k.shims[name] != s {
		return false
	}
	delete(k.shims, name)
	return true
}

// Prepare starts a desktop, or scrubs an existing one that is empty.
func (k *shimKind) Prepare(ctx context.Context, name string, spec Spec) (map[string]string, error) {
	request := order{Spec: spec, name: name}
	k.abandon(name)
	if s := k.shim(name); s != nil {
		scrubbing, cancel := withScrubTimeout(ctx)
		result, err := k.ask(scrubbing, s, request)
		if cancel(); err == nil || errors.Is(err, ErrDirty) || errors.Is(err, context.Canceled) {
			return result.Env, err
		}
		k.discard(ctx, name, s, err) // a new desktop may work where this one failed
	}
	result, _, err := k.start(ctx, request)
	return k.retry(ctx, request, result.Env, err)
}

// retry takes the result of a first start, and tries once more if it failed.
func (k *shimKind) retry(ctx context.Context, request order, env map[string]string, err error) (map[string]string, error) {
	// A part that is frozen or killed during a start causes many kinds of error, so every failed start gets a second try.
	if err != nil && ctx.Err() == nil {
		k.opts.Logf("desktop %s did not start, so it is started again: %v", request.name, err)
		var result prepared
		result, _, err = k.start(ctx, request)
		env = result.Env
	}
	if control.Interrupted(err) {
		err = fmt.Errorf("desktop %s did not start in two tries: %w", request.name, err)
	}
	return env, err
}

// withScrubTimeout returns a context that ends after scrubTimeout. It ends sooner if that is needed to leave half of
// ctx's time for starting another desktop.
func withScrubTimeout(ctx context.Context) (context.Context, context.CancelFunc) {
	timeout := scrubTimeout
	if deadline, ok := ctx.Deadline(); ok {
		timeout = min(timeout, time.Until(deadline)/2)
	}
	return context.WithTimeout(ctx, timeout)
}

func (k *shimKind) start(ctx context.Context, request order) (prepared, *control.Shim, error) {
	s, err := control.LaunchSmall(ctx, k.role, k.opts.Registry)
	if err != nil {
		return prepared{}, nil, err
	}
	result, err := k.ask(ctx, s, request)
	if err != nil {
		k.end(ctx, s)
		return prepared{}, nil, err
	}
	k.mu.Lock()
	defer k.mu.Unlock()
	k.add(request.name, s)
	return result, s, nil
}

// Check asks the shim to check its desktop, and ends the desktop if the check fails. A shim from an older release
// has no Check method, so it is asked to count its windows instead.
func (k *shimKind) Check(ctx context.Context, name string) bool {
	s := k.shim(name)
	if s == nil {
		return false
	}
	checking, cancel := context.WithTimeout(ctx, checkTimeout)
	defer cancel()
	_, err := control.Ask[control.None](checking, s, "Desktop1.Check", control.None{})
	if control.UnknownMethod(err) {
		if err = s.Frozen(); err == nil {
			_, err = control.Ask[int](checking, s, "Desktop1.Windows", control.None{})
		}
	}
	if err != nil && ctx.Err() == nil {
		k.discard(ctx, name, s, err)
	}
	return err == nil
}

func (k *shimKind) Frozen(name string) error {
	for _, s := range k.candidates(name) {
		if err := s.Frozen(); err != nil {
			return err
		}
	}
	return nil
}

func (k *shimKind) Continue(name string) {
	for _, s := range k.candidates(name) {
		s.Continue()
	}
}

// discard ends a desktop that cannot be used, and logs why.
func (k *shimKind) discard(ctx context.Context, name string, s *control.Shim, why error) {
	if !k.forget(name, s) {
		return // it has died, or Close or Retire has taken it
	}
	if errors.Is(why, context.DeadlineExceeded) {
		why = errors.New("it does not answer")
	}
	k.opts.Logf("ending desktop %s: %v", name, why)
	k.end(ctx, s)
}

// ask is like k.prepare, and turns a dirty desktop into ErrDirty.
func (k *shimKind) ask(ctx context.Context, s *control.Shim, request order) (prepared, error) {
	result, err := k.prepare(ctx, s, request)
	if result.Dirty {
		err = ErrDirty
	}
	return result, err
}

// end ends a desktop even if it has windows, and even if ctx has ended.
func (k *shimKind) end(ctx context.Context, s *control.Shim) {
	if s.End(context.WithoutCancel(ctx), "Desktop1.End", endTimeout) != nil {
		s.Close()
	}
	k.sweep() // in case the shim was killed
}

// call calls a method of a desktop's shim. If s is nil or has exited, there are no windows, so call returns the
// zero Result and no error.
func call[Result any](ctx context.Context, s *control.Shim, method string) (result Result, err error) {
	if s != nil {
		result, err = control.Ask[Result](ctx, s, "Desktop1."+method, control.None{})
	}
	if errors.Is(err, control.ErrGone) {
		err = nil
	}
	return result, err
}

// empty calls a method that returns when the desktop has no windows. A frozen desktop would never become empty,
// so it is ended instead.
func (k *shimKind) empty(ctx context.Context, name, method string) error {
	s := k.shim(name)
	_, err := call[control.None](ctx, s, method)
	if errors.Is(err, control.ErrFrozen) {
		k.discard(ctx, name, s, err)
		return nil
	}
	return err
}

// Keep passes the holders and the time to the desktop's shim. If that may be a shim that has not answered yet, Keep
// saves them for adoptLate.
func (k *shimKind) Keep(name string, holders []proc.ID, until time.Time) {
	k.mu.Lock()
	defer k.mu.Unlock()
	tenants := control.Tenants{Holders: holders, Until: until}
	if s := k.shims[name]; s != nil {
		s.Keep(tenants)
	} else if name != "" && len(k.unresponsive) > 0 {
		k.awaited[name] = tenants
	}
}

func (k *shimKind) Windows(ctx context.Context, name string) (int, error) {
	return call[int](ctx, k.shim(name), "Windows")
}

func (k *shimKind) AwaitEmpty(ctx context.Context, name string) error {
	return k.empty(ctx, name, "AwaitEmpty")
}

func (k *shimKind) Clear(ctx context.Context, name string) error {
	return k.empty(ctx, name, "Clear")
}

func (k *shimKind) Picture(ctx context.Context, name string, width int) ([]byte, error) {
	s, err := k.running(name)
	if err != nil {
		return nil, err
	}
	return control.Ask[[]byte](ctx, s, "Desktop1.Picture", width)
}

func (k *shimKind) Remove(ctx context.Context, name string) error {
	k.abandon(name)
	if s := k.shim(name); s != nil && k.forget(name, s) {
		k.end(ctx, s)
	}
	return nil
}

func (k *shimKind) takeAll() map[string]*control.Shim {
	k.mu.Lock()
	defer k.mu.Unlock()
	shims := k.shims
	k.shims = nil
	return shims
}

func (k *shimKind) Close() {
	for _, s := range k.takeAll() {
		s.Close()
	}
	for _, s := range k.takeUnresponsive() {
		s.Close()
	}
	k.ending.Wait() // nobody else would end a frozen shim
}

func (k *shimKind) Retire(ctx context.Context, force bool) (remaining []string) {
	var retiring sync.WaitGroup
	for _, s := range k.takeUnresponsive() {
		retiring.Go(func() { k.end(ctx, s) })
	}
	shims := k.takeAll()
	messages := make(chan string, len(shims))
	for name, s := range shims {
		retiring.Go(func() {
			defer s.Close()
			if !force {
				if windows := retire(ctx, s); windows != "" {
					messages <- fmt.Sprintf("desktop %s is still running, because it has %s; it ends when they close, or run `offstage stop --force`", name, windows)
					return
				}
			}
			k.end(ctx, s)
		})
	}
	retiring.Wait()
	k.ending.Wait()
	close(messages)
	for message := range messages {
		remaining = append(remaining, message)
	}
	slices.Sort(remaining)
	return remaining
}

// retire tells a desktop to end once it is empty, and describes its windows. It returns "" if the desktop has none, or does not answer.
func retire(ctx context.Context, s *control.Shim) (windows string) {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), scrubTimeout)
	defer cancel()
	if count, err := call[int](ctx, s, "Retire"); err != nil || count == 0 {
		return ""
	}
	programs, _ := call[[]string](ctx, s, "Programs") // an older shim cannot name them
	if len(programs) == 0 {
		return "windows of a program that offstage did not start"
	}
	return "windows of " + strings.Join(programs, ", ")
}

package desktop

import (
	"context"
	"errors"
	"fmt"
	"net"
	"runtime"
	"slices"
	"sync"
	"time"

	"github.com/offstage-dev/offstage/internal/desktop/drive"
	"github.com/offstage-dev/offstage/internal/system/proc"
)

// longestTurn is how long one call to Prepare can make the calls behind it wait.
const longestTurn = 250 * time.Millisecond

var errClosed = errors.New("the broker is stopping, and lends no more desktops")

// Pool holds a broker's desktops. It is safe for concurrent use, except that calls to Prepare for the same name
// must not overlap.
type Pool struct {
	kinds     []kind // never empty
	preparing sync.WaitGroup
	// turns is a semaphore that limits concurrent calls to Prepare. It keeps a burst of them in order, so that
	// scrubs which nobody is waiting for do not slow down the starts that were requested earlier.
	turns chan struct{}
	// interrupted is cancelled to make the calls to Prepare that are in progress give up.
	interrupted context.Context
	interrupt   context.CancelFunc

	mu     sync.Mutex
	closed bool // set when Prepare may no longer be called
}

// Open returns a pool, and adopts the desktops that an earlier broker left running. A frozen desktop is not in
// the returned list, but is adopted later if it answers while still in use; see Settle.
func Open(opts Options) (*Pool, []Found, error) {
	kinds, found, err := openKinds(opts)
	return newPool(kinds...), found, err
}

func newPool(kinds ...kind) *Pool {
	p := &Pool{kinds: kinds, turns: make(chan struct{}, 2*runtime.GOMAXPROCS(0))}
	p.interrupted, p.interrupt = context.WithCancel(context.Background())
	return p
}

// kindsOf returns the kinds that have the named desktop. If none has it, kindsOf returns them all, because a desktop
// that has not answered since the broker started could be of any kind.
func (p *Pool) kindsOf(name string) []kind {
	if kinds := slices.DeleteFunc(slices.Clone(p.kinds), func(k kind) bool { return !k.Has(name) }); len(kinds) > 0 {
		return kinds
	}
	return p.kinds
}

func (p *Pool) kindOf(name string) kind { return p.kindsOf(name)[0] }

func supervisors(kinds []kind) (found []supervisor) {
	for _, k := range kinds {
		if s, ok := k.(supervisor); ok {
			found = append(found, s)
		}
	}
	return found
}

// Prepare creates a desktop of the first kind that accepts spec, or makes an existing one ready for its next lease.
// It returns the environment variables that make a program use the desktop. It fails with ErrDirty if windows remain.
func (p *Pool) Prepare(ctx context.Context, name string, spec Spec) (env map[string]string, err error) {
	err = p.prepare(ctx, name, spec, func(ctx context.Context, k kind) (err error) {
		env, err = k.Prepare(ctx, name, spec)
		return err
	})
	return env, err
}

// AwaitReady blocks until a desktop that is starting is ready. If the start fails, it ends the desktop and says why.
type AwaitReady func(context.Context) error

// PrepareEarly is like Prepare, but returns before a new desktop is ready if programs can connect to it and wait. In
// that case ready is not nil, and must be called once.
func (p *Pool) PrepareEarly(ctx context.Context, name string, spec Spec) (env map[string]string, ready AwaitReady, err error) {
	err = p.prepare(ctx, name, spec, func(ctx context.Context, k kind) (err error) {
		if s, ok := k.(supervisor); ok {
			env, ready, err = s.PrepareEarly(ctx, name, spec)
		} else {
			env, err = k.Prepare(ctx, name, spec)
		}
		return err
	})
	return env, ready, err
}

// prepare waits for a turn, and calls work with the kind that spec asks for.
func (p *Pool) prepare(ctx context.Context, name string, spec Spec, work func(context.Context, kind) error) error {
	i := slices.IndexFunc(p.kinds, func(k kind) bool { return k.Accepts(spec) })
	if i < 0 {
		return fmt.Errorf("%w: this system has no %s desktops, which need Linux", ErrUnsupported, spec.Kind)
	}
	select {
	case p.turns <- struct{}{}:
		defer p.timeTurn()()
	case <-ctx.Done():
		return ctx.Err()
	}
	p.mu.Lock()
	if p.closed {
		p.mu.Unlock()
		return errClosed
	}
	p.preparing.Add(1)
	p.mu.Unlock()
	defer p.preparing.Done()
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	defer context.AfterFunc(p.interrupted, cancel)()

	if err := p.removeOtherKinds(ctx, name, p.kinds[i]); err != nil {
		return err
	}
	return work(ctx, p.kinds[i])
}

// timeTurn returns a function that ends the caller's turn. The turn ends anyway after longestTurn, so that a hung
// desktop does not hold up the others.
func (p *Pool) timeTurn() (endTurn func()) {
	release := sync.OnceFunc(func() { <-p.turns })
	overdue := time.AfterFunc(longestTurn, release)
	return func() { overdue.Stop(); release() }
}

// removeOtherKinds removes the named desktop if it is not of the wanted kind, so that a name never refers to two
// desktops. It fails with ErrDirty if that desktop has windows.
func (p *Pool) removeOtherKinds(ctx context.Context, name string, wanted kind) error {
	for _, k := range p.kinds {
		if k == wanted || !k.Has(name) {
			continue
		}
		// A desktop that cannot count its windows is broken, and is removed like an empty one.
		if windows, _ := k.Windows(ctx, name); windows > 0 {
			return ErrDirty
		} else if ctx.Err() != nil {
			return ctx.Err()
		}
		if err := k.Remove(ctx, name); err != nil {
			return err
		}
	}
	return nil
}

// Remove ends a desktop, if its kind allows that.
func (p *Pool) Remove(ctx context.Context, name string) (err error) {
	for _, k := range p.kindsOf(name) {
		err = errors.Join(err, k.Remove(ctx, name))
	}
	return err
}

// Windows counts a desktop's top-level windows, visible or not.
func (p *Pool) Windows(ctx context.Context, name string) (int, error) {
	return p.kindOf(name).Windows(ctx, name)
}

// AwaitEmpty blocks until a desktop has no windows.
func (p *Pool) AwaitEmpty(ctx context.Context, name string) error {
	return p.kindOf(name).AwaitEmpty(ctx, name)
}

// Clear disconnects the programs that have windows on a desktop. If the desktop's kind cannot do that, the error
// names those programs.
func (p *Pool) Clear(ctx context.Context, name string) error { return p.kindOf(name).Clear(ctx, name) }

// Picture returns a screenshot of a desktop as a PNG. Unless width is 0, the image is scaled down towards that width.
func (p *Pool) Picture(ctx context.Context, name string, width int) ([]byte, error) {
	return p.kindOf(name).Picture(ctx, name, width)
}

// Share starts a VNC server for a desktop and returns a connection to it. The server takes no input, and exits when
// the connection is closed.
func (p *Pool) Share(ctx context.Context, name string) (net.Conn, error) {
	return p.kindOf(name).Share(ctx, name)
}

// Controls returns the pointer and keyboard of a desktop that is being shared. They work until ctx ends.
func (p *Pool) Controls(ctx context.Context, name string) (drive.Controls, error) {
	return p.kindOf(name).Controls(ctx, name)
}

// Check reports whether a prepared desktop can still be lent. It ends a desktop that is frozen, does not answer
// or has lost a file. If the desktop's kind has no way to check, Check returns false, so that the desktop is
// prepared again.
func (p *Pool) Check(ctx context.Context, name string) bool {
	s, ok := p.kindOf(name).(supervisor)
	return ok && s.Check(ctx, name)
}

// Frozen returns an error if a process of the desktop is frozen. It does not block.
func (p *Pool) Frozen(name string) error {
	for _, s := range supervisors(p.kindsOf(name)) {
		if err := s.Frozen(name); err != nil {
			return err
		}
	}
	return nil
}

// Continue resumes a desktop's frozen processes, so that a program on it can exit cleanly.
func (p *Pool) Continue(name string) {
	for _, s := range supervisors(p.kindsOf(name)) {
		s.Continue(name)
	}
}

// Keep tells a desktop how long to keep running if the broker goes away: until the holders have exited and the
// given time has passed. It does not block.
func (p *Pool) Keep(name string, holders []proc.ID, until time.Time) {
	for _, s := range supervisors(p.kindsOf(name)) {
		s.Keep(name, holders, until)
	}
}

// Settle tells the pool that Keep has been called for every desktop in use. The pool can then end the
// unresponsive desktops that nobody needs.
func (p *Pool) Settle() {
	for _, s := range supervisors(p.kinds) {
		s.Settle()
	}
}

func (p *Pool) refusePrepare() {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.closed = true
}

// Close disconnects from the desktops, which keep running so that the next broker can adopt them.
func (p *Pool) Close() {
	p.refusePrepare()
	for _, k := range p.kinds {
		k.Close()
	}
}

// Retire waits for the calls to Prepare that are in progress, closes the pool and ends the empty desktops. If force
// is set, it interrupts those calls, and ends every desktop that can be ended. Each remaining desktop ends by itself
// once it is empty. Retire returns a message for the user about each of those.
func (p *Pool) Retire(ctx context.Context, force bool) (remaining []string) {
	p.refusePrepare()
	if force {
		p.interrupt()
	}
	prepared := make(chan struct{})
	go func() { p.preparing.Wait(); close(prepared) }()
	select {
	case <-prepared:
	case <-ctx.Done():
	}
	for _, k := range p.kinds {
		remaining = append(remaining, k.Retire(ctx, force)...)
	}
	return remaining
}

// Package control is the channel between a broker and the shim of a desktop or browser, which may outlive the
// broker. Each shim is recorded in a [shim.Registry] before it is launched, so the next broker finds them all.
//
// Calls use JSON-RPC, and a service's name ends in its version. A shim may be older than its broker, so methods
// and fields may be added but never changed.
package control

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"net"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/offstage-dev/offstage/internal/shim"
	"github.com/offstage-dev/offstage/internal/shim/jsonrpc"
	"github.com/offstage-dev/offstage/internal/system/ipc"
	"github.com/offstage-dev/offstage/internal/system/proc"
)

// ErrGone means that a shim has ended.
var ErrGone = errors.New("its shim has ended")

const (
	// adoptTimeout is how long a starting broker waits for a shim before it carries on without the answer.
	adoptTimeout = 2 * time.Second
	// launchTimeout is how long a new shim has to answer.
	launchTimeout = time.Minute
	// closeTimeout limits the final write to a shim in Close.
	closeTimeout = time.Second
)

// None is the argument or the result of a call that has none.
type None struct{}

// Tenants describes who is using a shim. If no broker reconnects, the shim keeps running until all of Holders
// have exited and Until has passed.
type Tenants struct {
	Holders []proc.ID
	Until   time.Time
}

// Shim is a broker's connection to one shim. It is safe for concurrent use.
type Shim struct {
	// Dir is the shim's folder, which is removed when the shim exits.
	Dir string
	// ID is the shim's process.
	ID proc.ID

	conn    net.Conn
	rpc     *jsonrpc.Client
	sending chan struct{} // full while a call is being written
	tenants chan Tenants  // the latest Tenants that have not been sent yet
	keeping sync.Mutex
	done    chan struct{}
	cause   error // read it only once done is closed
}

// Launch starts a shim, and records it in a registry.
func Launch(ctx context.Context, role string, registry shim.Registry) (*Shim, error) {
	return launchIn(ctx, program{}, role, registry)
}

// LaunchSmall is like Launch, for a role that the command line's binary has too. It uses that binary if it can.
func LaunchSmall(ctx context.Context, role string, registry shim.Registry) (*Shim, error) {
	if path, variable := shim.SmallProgram(); path != "" {
		if s, err := launchIn(ctx, program{path, variable}, role, registry); err == nil {
			return s, nil
		}
	}
	return Launch(ctx, role, registry)
}

// program is the binary that runs a shim, with an environment entry that it needs. The zero value is this binary.
type program struct{ path, variable string }

func launchIn(ctx context.Context, p program, role string, registry shim.Registry) (*Shim, error) {
	registry = registry.Writable()
	name := strings.ToLower(rand.Text()[:10])
	dir := filepath.Join(registry.Dir, name)
	err := os.MkdirAll(dir, 0o700)
	if err == nil {
		err = launch(p, role, dir, registry.AbstractAddress(name))
	}
	var s *Shim
	if err == nil {
		// Ignore the caller's cancellation, because giving up now would leave a shim that nobody knows about.
		ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), launchTimeout)
		defer cancel()
		if s, err = connect(ctx, registry, name); errors.Is(err, ipc.ErrAbsent) {
			err = ErrGone
		}
	}
	if err != nil {
		_ = os.RemoveAll(dir)
		return nil, fmt.Errorf("cannot start a %s shim: %w", role, err)
	}
	return s, nil
}

// Adopt connects to the shims in a registry, and removes the folders of those that have died. The result
// includes shims that are running but do not answer. Calls to those block until they do.
func Adopt(registry shim.Registry) ([]*Shim, error) {
	names, err := registry.Names()
	if err != nil {
		return nil, err
	}
	ctx, cancel := context.WithTimeout(context.Background(), adoptTimeout)
	defer cancel()
	found := make([]*Shim, len(names))
	var connecting sync.WaitGroup
	for i, name := range names {
		connecting.Go(func() {
			var err error
			if found[i], err = connect(ctx, registry, name); errors.Is(err, ipc.ErrAbsent) || errors.Is(err, ErrGone) {
				_ = os.RemoveAll(filepath.Join(registry.Dir, name))
			}
		})
	}
	connecting.Wait()
	return slices.DeleteFunc(found, func(s *Shim) bool { return s == nil }), nil
}

// connect connects to a shim and asks for its process ID. If the shim is frozen, or has not answered when ctx
// ends, connect gets the ID from the operating system instead.
func connect(ctx context.Context, registry shim.Registry, name string) (*Shim, error) {
	dir := filepath.Join(registry.Dir, name)
	conn, err := dial(ctx, dir, registry.AbstractAddress(name))
	if err != nil {
		return nil, err
	}
	s := &Shim{
		Dir: dir, conn: conn, rpc: jsonrpc.NewClient(conn),
		sending: make(chan struct{}, 1), tenants: make(chan Tenants, 1), done: make(chan struct{}),
	}
	s.ID, err = callUnless[proc.ID](ctx, s, "Shim1.Identify", None{}, func() error {
		id, _ := processOf(dir, conn)
		return frozen(id.PID)
	})
	if err != nil && !errors.Is(err, ErrGone) {
		s.ID, err = processOf(dir, conn)
	}
	if err != nil {
		_ = s.rpc.Close()
		return nil, err
	}
	go s.watch()
	go s.sendTenants()
	return s, nil
}

// Call calls a method of the shim's service, and waits until it answers or ctx ends.
// An error that the method returns keeps only its text.
func Call[Result any](ctx context.Context, s *Shim, method string, args any) (Result, error) {
	var result, zero Result
	select {
	case s.sending <- struct{}{}:
	case <-ctx.Done():
		return zero, ctx.Err()
	}
	answered := make(chan error, 1)
	go func() {
		done := s.rpc.Send(method, args, &result) // this blocks once a frozen shim's socket is full
		<-s.sending
		answered <- <-done
	}()
	select {
	case err := <-answered:
		if err != nil && !IsAnswer(err) {
			return zero, ErrGone
		}
		return result, err
	case <-ctx.Done():
		return zero, ctx.Err()
	}
}

// IsAnswer reports whether err is a shim's answer to a call, rather than a failure to get an answer.
func IsAnswer(err error) bool {
	_, ok := errors.AsType[jsonrpc.ServerError](err)
	return ok
}

// UnknownMethod reports whether a call failed because the shim is too old to have the method.
func UnknownMethod(err error) bool {
	serverError, ok := errors.AsType[jsonrpc.ServerError](err)
	return ok && strings.HasPrefix(string(serverError), jsonrpc.NoMethod)
}

func (s *Shim) watch() {
	defer close(s.done)
	var last string
	err := s.rpc.Call("Shim1.AwaitExit", None{}, &last)
	closed := s.rpc.Close() != nil
	if s.cause = ErrGone; err == nil && last != "" {
		s.cause = errors.New(last)
	}
	if closed {
		return
	}
	if p, err := proc.Reopen(s.ID); err == nil {
		_ = p.Wait()
		_ = p.Close()
	}
	// Clean up in case the shim was killed.
	continueOrphans(s.ID.PID)
	_ = os.RemoveAll(s.Dir)
}

// Done is closed when the shim's process has ended, or after Close.
func (s *Shim) Done() <-chan struct{} { return s.done }

// Cause returns the reason why the shim ended. Call it only after Done is closed.
func (s *Shim) Cause() error { return s.cause }

// Keep sends the shim its current tenants. It does not block.
func (s *Shim) Keep(t Tenants) {
	s.keeping.Lock()
	defer s.keeping.Unlock()
	select {
	case <-s.tenants:
	default:
	}
	s.tenants <- t
}

func (s *Shim) sendTenants() {
	for {
		select {
		case t := <-s.tenants:
			_ = s.rpc.Call("Shim1.Keep", t, &None{})
		case <-s.done:
			return
		}
	}
}

// Close disconnects from the shim, which keeps running so that the next broker can adopt it.
func (s *Shim) Close() {
	defer time.AfterFunc(closeTimeout, func() { _ = s.conn.Close() }).Stop()
	select {
	case t := <-s.tenants:
		s.rpc.Send("Shim1.Keep", t, &None{})
	default:
	}
	_ = s.rpc.Close()
}

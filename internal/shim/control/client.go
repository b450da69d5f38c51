// Package control is the channel between a broker and a shim that may outlive
// it: a desktop's or a browser's. Each shim has a folder, which is its record.
// That is made before the shim is launched, so the next broker finds them all.
//
// Calls are JSON-RPC. A service's name ends in its version, and a shim may be
// older than its broker: add methods and members, and change none.
package control

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io/fs"
	"net"
	"net/rpc"
	"net/rpc/jsonrpc"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"time"

	"github.com/offstage-dev/offstage/internal/ipc"
	"github.com/offstage-dev/offstage/internal/proc"
)

// ErrGone means that a shim has ended.
var ErrGone = errors.New("its shim has ended")

// adoptPatience is how long a starting broker waits for a shim that does not answer.
const adoptPatience = 5 * time.Second

// None is the argument or the result of a call that has none.
type None struct{}

// Tenants are whom a shim must outlive if no broker returns.
type Tenants struct {
	Holders []proc.ID
	Until   time.Time
}

// Shim is a broker's link to one shim. It is safe for concurrent use.
type Shim struct {
	// Dir is the shim's folder, which goes when the shim does.
	Dir string
	// ID is the shim's process.
	ID proc.ID

	rpc     *rpc.Client
	tenants chan Tenants // the latest that has yet to be sent
	keeping sync.Mutex
	done    chan struct{}
	cause   error // read it only once done is closed
}

// Launch starts a shim in a new folder under parent.
func Launch(ctx context.Context, role, parent string) (*Shim, error) {
	dir := filepath.Join(parent, strings.ToLower(rand.Text()[:10]))
	err := os.MkdirAll(dir, 0o700)
	if err == nil {
		err = launch(role, dir)
	}
	var s *Shim
	if err == nil {
		// To give up half-way would leave a shim that nobody knows of.
		ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), time.Minute)
		defer cancel()
		s, err = connect(ctx, dir)
	}
	if err != nil {
		_ = os.RemoveAll(dir)
		return nil, fmt.Errorf("cannot start a %s shim: %w", role, err)
	}
	return s, nil
}

// Adopt connects to the shims under parent, and clears away what dead ones left.
func Adopt(parent string) ([]*Shim, error) {
	entries, err := os.ReadDir(parent)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, err
	}
	ctx, cancel := context.WithTimeout(context.Background(), adoptPatience)
	defer cancel()
	found := make([]*Shim, len(entries))
	var connecting sync.WaitGroup
	for i, entry := range entries {
		connecting.Go(func() {
			dir := filepath.Join(parent, entry.Name())
			var err error
			if found[i], err = connect(ctx, dir); errors.Is(err, ipc.ErrAbsent) || errors.Is(err, ErrGone) {
				_ = os.RemoveAll(dir)
			}
		})
	}
	connecting.Wait()
	var shims []*Shim
	for _, s := range found {
		if s != nil {
			shims = append(shims, s)
		}
	}
	return shims, nil
}

func connect(ctx context.Context, dir string) (*Shim, error) {
	conn, err := ipc.Dial(ctx, address(dir))
	if err != nil {
		return nil, err
	}
	return greet(ctx, dir, conn)
}

func greet(ctx context.Context, dir string, conn net.Conn) (*Shim, error) {
	s := &Shim{Dir: dir, rpc: jsonrpc.NewClient(conn), tenants: make(chan Tenants, 1), done: make(chan struct{})}
	id, err := Call[proc.ID](ctx, s, "Shim1.Identify", None{})
	if err != nil {
		_ = s.rpc.Close()
		return nil, err
	}
	s.ID = id
	go s.watch()
	go s.sendTenants()
	return s, nil
}

// Call calls a method of the shim's service. An error that the method returns keeps only its text.
func Call[Result any](ctx context.Context, s *Shim, method string, args any) (Result, error) {
	var result, zero Result
	select {
	case call := <-s.rpc.Go(method, args, &result, make(chan *rpc.Call, 1)).Done:
		if _, said := errors.AsType[rpc.ServerError](call.Error); call.Error != nil && !said {
			return zero, ErrGone
		}
		return result, call.Error
	case <-ctx.Done():
		return zero, ctx.Err()
	}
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
	_ = os.RemoveAll(s.Dir) // in case it was killed
}

// Done is closed when the shim's process has ended, or after Close.
func (s *Shim) Done() <-chan struct{} { return s.done }

// Cause says, once Done is closed, why the shim ended.
func (s *Shim) Cause() error { return s.cause }

// Keep tells the shim its tenants. It does not block.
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

// Close lets go of the shim, which runs on for the next broker.
func (s *Shim) Close() {
	select {
	case t := <-s.tenants:
		s.rpc.Go("Shim1.Keep", t, &None{}, nil)
	default:
	}
	_ = s.rpc.Close()
}

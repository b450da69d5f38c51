// Package ipc is the local transport between a user's programs and their
// broker: a Unix socket, or a named pipe.
package ipc

import (
	"context"
	"errors"
	"fmt"
	"net"
	"time"

	"github.com/gofrs/flock"
)

var (
	// ErrTaken means that another broker serves the pipe.
	ErrTaken = errors.New("another broker already serves it")
	// ErrAbsent means that nothing listens on the pipe.
	ErrAbsent = errors.New("no broker is running")
)

// DialError is the error for a pipe that exists but could not be opened.
type DialError struct{ error }

// Unwrap returns the cause.
func (e DialError) Unwrap() error { return e.error }

// Dial connects to the pipe at path, which must be served by this user.
func Dial(ctx context.Context, path string) (net.Conn, error) {
	conn, err := dial(ctx, path)
	if absent(err) {
		return nil, fmt.Errorf("%w at %s", ErrAbsent, path)
	} else if err != nil {
		return nil, DialError{err}
	}
	return conn, nil
}

// PeerPID returns the pid of the process at the other end of conn, or an error if that process belongs to
// another user.
func PeerPID(conn net.Conn) (int, error) { return peerPID(conn) }

// HungUp reports whether the peer has closed conn completely, rather than only finished writing while it
// waits for replies. Call it after a read has returned EOF.
func HungUp(conn net.Conn) bool { return hungUp(conn) }

// Claim makes this process the only broker on the pipe, and listens. If another broker has the lock because
// it is exiting or starting, Claim waits for it to finish doing so.
//
// The claim outlasts the listener, so that a broker can stop listening before it has finished cleaning up.
// The claim ends when release is called or the process exits.
func Claim(ctx context.Context, path, stateDir string) (l net.Listener, release func(), err error) {
	lock := flock.New(lockPath(path, stateDir))
	for {
		ours, err := lock.TryLock()
		if err != nil {
			return nil, nil, fmt.Errorf("cannot claim %s: %w", path, err)
		}
		if conn, err := dial(ctx, path); err == nil {
			_ = conn.Close()
			_ = lock.Close()
			return nil, nil, fmt.Errorf("%s: %w", path, ErrTaken)
		}
		if ours {
			break
		}
		select {
		case <-ctx.Done():
			return nil, nil, fmt.Errorf("a broker that does not answer has locked %s; end it first", lock.Path())
		case <-time.After(5 * time.Millisecond):
		}
	}
	if l, err = listen(path); err != nil {
		_ = lock.Close()
		return nil, nil, err
	}
	return l, func() { _ = lock.Close() }, nil
}
